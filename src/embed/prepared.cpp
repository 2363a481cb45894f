// `prepare`: plans from the planner, code from the just-in-time compiler.

#include "ridgeline/prepared.h"

#include "backend/cpu/jit/compiler.h"
#include "core/fail.h"
#include "core/interrupts.h"
#include "embed/planner.h"
#include "embed/run/call.h"
#include "ridgeline/threads.h"

namespace ridgeline {

struct detail::PreparedImpl {
  PreparedImpl(const Kernel& source, std::span<const std::string> inputs) : kernel(source) {
    const KernelImpl& impl = KernelImpl::of(kernel);
    const backend::Hardware hardware = impl.options.hardware.value_or(cpu::host_hardware());
    planned = embed::plan_kernel(impl, inputs, {&hardware, 1});
    for (const cpu::CodeSpec& spec : plans().functions) {
      core::poll_if_due();
      functions.push_back(code.emplace_back(cpu::code_for(spec))->function);
    }
    for (const auto& [id, tensor] : impl.graph.captured) weights.push_back(tensor.data());
    pointer_count =
        planned.interface.signature.count<embed::TensorInput>() + planned.interface.outputs.size();
  }

  static PreparedKernel make(const Kernel& kernel, std::span<const std::string> inputs) {
    return PreparedKernel(std::make_shared<const PreparedImpl>(kernel, inputs));
  }

  const embed::Plans& plans() const { return planned.plans.front(); }
  const embed::Tables& tables() const {
    return core::Record{plans().tables.data()}.root<embed::Tables>();
  }

  Kernel kernel;  ///< keeps the weights
  embed::PlannedKernel planned;
  std::vector<std::shared_ptr<const cpu::Code>> code;
  std::vector<cpu::Function> functions;
  std::vector<const void*> weights;
  std::size_t pointer_count;
};

ridgeline_status PreparedKernel::operator()(const Call& call) const noexcept {
  if (call.pointers.size() != impl_->pointer_count) return RIDGELINE_BAD_POINTER;
  if (call.sizes.size() != impl_->tables().sizes.size()) return RIDGELINE_BAD_SIZE;
  if (call.numbers.size() != impl_->tables().number_kinds.size()) return RIDGELINE_BAD_NUMBER;
  return embed::call({impl_->plans().tables.data(), impl_->functions.data(), impl_->weights.data()},
                     {call.pointers.data(), call.sizes.data(), call.numbers.data(),
                      call.workspace.data(), call.workspace.size(), call.threads});
}

std::size_t PreparedKernel::workspace_bytes(int threads) const {
  return impl_->tables().workspace.bytes(std::max(threads, 1));
}

const std::vector<std::string>& PreparedKernel::caveats() const {
  return impl_->planned.interface.caveats;
}

std::size_t PreparedKernel::output_count() const { return impl_->planned.interface.outputs.size(); }

DType PreparedKernel::output_dtype(std::size_t output) const {
  if (output >= output_count())
    fail<IndexError>("output {} is out of range for {} outputs", output, output_count());
  return impl_->planned.interface.outputs[output].dtype;
}

std::vector<std::int64_t> PreparedKernel::output_shape(std::size_t output, Ints sizes) const {
  output_dtype(output);
  if (sizes.size() != impl_->tables().sizes.size())
    fail<ValueError>("{} sizes vary, but {} are given", impl_->tables().sizes.size(), sizes.size());
  std::vector<std::int64_t> shape(max_rank);
  const int rank = embed::output_shape(impl_->plans().tables.data(), static_cast<int>(output),
                                       sizes.data(), shape.data());
  if (rank < 0)
    fail<ValueError>("the kernel cannot take {}",
                     impl_->planned.interface.signature.describe(sizes));
  shape.resize(rank);
  return shape;
}

PreparedKernel prepare(const Kernel& kernel, const std::vector<std::string>& inputs) {
  return core::in_context("prepare", [&] { return detail::PreparedImpl::make(kernel, inputs); });
}

ridgeline_threads thread_pool() {
  const auto share = [](void* /*context*/, std::int64_t tasks, ridgeline_tasks run, void* work) {
    parallel_for(tasks, 1, [=](std::int64_t begin, std::int64_t end) { run(work, begin, end); });
  };
  const int count = get_num_threads();
  parallel_for(count, 1, [](std::int64_t, std::int64_t) {});
  return {count, share, nullptr};
}

}  // namespace ridgeline
