#include "runtime/dispatch.h"

#include <memory>
#include <utility>

#include "core/debug.h"
#include "core/fail.h"
#include "core/per_thread.h"
#include "core/recorder.h"
#include "runtime/plan_cache.h"

namespace ridgeline::runtime {

namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local PlanCache* plan_cache = nullptr;

[[gnu::always_inline]] inline Plan* find_plan(const KernelImpl& kernel,
                                              std::span<const Argument> arguments) {
  if (plan_cache == nullptr || core::active_recorder != nullptr) [[unlikely]]
    return nullptr;
  return plan_cache->find(kernel, arguments);
}

/// Gives `use` the executable of `plan`, or of a new plan if the call missed.
template <class Use>
[[gnu::noinline]] auto with_executable(const KernelImpl& kernel,
                                       std::span<const Argument> arguments, Plan* plan,
                                       const Use& use) {
  if (core::active_recorder != nullptr)
    fail<RuntimeError>("a kernel cannot be called inside fuse; call its function instead");
  return core::translating_bad_alloc([&] {
    if (plan != nullptr) return use(plan->executable);
    const core::LogTimer timer;
    auto made = std::make_unique<Plan>(kernel, arguments);
    timer.log("planned a graph of {} nodes for new layouts or numbers", kernel.graph.nodes.size());
    Executable& executable = made->executable;
    // A thread that is exiting has no cache any more, and the plan then serves this call alone.
    if (plan_cache != nullptr || core::create_for_thread(plan_cache) != nullptr)
      plan_cache->insert(std::move(made));
    return use(executable);
  });
}

}  // namespace

Tensor call_single(const KernelImpl& kernel, std::span<const Argument> arguments,
                   Generator* generator) {
  Plan* const plan = find_plan(kernel, arguments);
  if (plan != nullptr && plan->executable.is_direct()) [[likely]] {
    return plan->executable.run_direct(arguments);
  }
  return with_executable(kernel, arguments, plan, [=, &kernel](Executable& executable) {
    if (executable.output_count() != 1)
      fail<TypeError>("the graph has {} outputs, so call it with run()", executable.output_count());
    Tensor output;
    executable.run(kernel.graph, arguments, generator, &output);
    return output;
  });
}

std::vector<Tensor> call(const KernelImpl& kernel, std::span<const Argument> arguments,
                         Generator* generator) {
  return with_executable(kernel, arguments, find_plan(kernel, arguments),
                         [&](Executable& executable) {
                           std::vector<Tensor> outputs(executable.output_count());
                           executable.run(kernel.graph, arguments, generator, outputs.data());
                           return outputs;
                         });
}

NestedCalls::NestedCalls()
    : own_(std::make_unique<PlanCache>()), outer_(std::exchange(plan_cache, own_.get())) {}

NestedCalls::~NestedCalls() { plan_cache = outer_; }

Executable* find_executable(const KernelImpl& kernel, std::span<const Argument> arguments) {
  Plan* const plan = find_plan(kernel, arguments);
  return plan != nullptr ? &plan->executable : nullptr;
}

void prepare(const KernelImpl& kernel, std::span<const Argument> arguments) {
  if (core::active_recorder == nullptr)
    with_executable(kernel, arguments, nullptr, [](Executable&) {});
}

}  // namespace ridgeline::runtime
