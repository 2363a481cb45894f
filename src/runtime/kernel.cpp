// Kernel's methods, and `compile`.

#include <atomic>
#include <utility>

#include "core/debug.h"
#include "core/fail.h"
#include "core/tensor_impl.h"
#include "frontend/recording.h"
#include "frontend/torchscript/import.h"
#include "runtime/dispatch.h"
#include "runtime/plan_cache.h"
#include "runtime/stand_ins.h"

namespace ridgeline {

detail::KernelImpl::KernelImpl(ir::Graph graph, backend::PlanOptions options)
    : graph(std::move(graph)), options(options) {
  static std::atomic<std::uint64_t> count = 0;
  id = core::mix(0, ++count);  // Spread over all bits, since it also starts the plans' hash.
}

detail::KernelImpl::~KernelImpl() { runtime::PlanCache::drop_everywhere(*this); }

Kernel detail::trace(std::size_t input_count, const TracedFunction& function) {
  return core::translating_bad_alloc([&] {
    const core::LogTimer timer;
    frontend::Recording recording;
    std::vector<Tensor> inputs;
    while (inputs.size() < input_count)
      inputs.push_back(recording.add_input(fmt::format("%{}", inputs.size())));
    Kernel kernel = KernelImpl::make(recording.finish(function(inputs)));
    timer.log("traced a C++ function of {} inputs", input_count);
    return kernel;
  });
}

Tensor Kernel::run_single(std::span<const Argument> arguments) const {
  return runtime::call_single(*impl_, arguments);
}

std::vector<Tensor> Kernel::run(std::span<const Argument> arguments, Generator& generator) const {
  return runtime::call(*impl_, arguments, &generator);
}

namespace {

/// A graph whose inputs are all declared in full is checked and compiled at once.
void prepare_if_static(const KernelImpl& kernel) {
  try {
    std::vector<Tensor> tensors;
    for (const ir::Input& input : kernel.graph.inputs) {
      const ir::Type& type = input.type;
      const auto is_open = [](std::int64_t size) { return size < 0; };
      if (!type.dtype || !type.sizes || std::ranges::any_of(*type.sizes, is_open)) return;
      tensors.push_back(runtime::stand_in(tensors.size(), *type.dtype, *type.sizes, type.strides));
    }
    runtime::prepare(kernel, std::vector<Argument>(tensors.begin(), tensors.end()));
  } catch (const RuntimeError&) {  // NOLINT(bugprone-empty-catch)
    // These depend on strides, and the declared ones are only a hint. A call will raise its own.
  }
}

}  // namespace

Kernel compile(std::string_view text, const CompileOptions& options) {
  return core::translating_bad_alloc([&] {
    Kernel kernel =
        KernelImpl::make(torchscript::import(text, options.source_name, options.dynamic));
    prepare_if_static(KernelImpl::of(kernel));
    return kernel;
  });
}

}  // namespace ridgeline
