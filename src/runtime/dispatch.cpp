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

/// The plan for a call that missed. `uncached` owns it if the thread's cache is gone.
Executable& make_plan(const KernelImpl& kernel, std::span<const Argument> arguments,
                      std::unique_ptr<Plan>& uncached) {
  if (core::active_recorder != nullptr) {
    fail<RuntimeError>("a kernel cannot be called inside fuse; call its function instead");
  }
  return core::translating_bad_alloc([&]() -> Executable& {
    const core::LogTimer timer;
    uncached = std::make_unique<Plan>(kernel, arguments);
    timer.log("planned a graph of {} nodes for new layouts or numbers", kernel.graph.nodes.size());
    Executable& executable = uncached->executable;
    if (plan_cache != nullptr || core::create_for_thread(plan_cache) != nullptr)
      plan_cache->insert(std::move(uncached));
    return executable;
  });
}

[[gnu::noinline]] Tensor call_single_in_general(const KernelImpl& kernel,
                                                std::span<const Argument> arguments,
                                                Generator* generator, Plan* plan) {
  std::unique_ptr<Plan> uncached;
  Executable& executable =
      plan != nullptr ? plan->executable : make_plan(kernel, arguments, uncached);
  if (executable.output_count() != 1)
    fail<TypeError>("the graph has {} outputs, so call it with run()", executable.output_count());
  Tensor output;
  core::translating_bad_alloc([&] { executable.run(kernel.graph, arguments, generator, &output); });
  return output;
}

}  // namespace

Tensor call_single(const KernelImpl& kernel, std::span<const Argument> arguments,
                   Generator* generator) {
  Plan* const plan = find_plan(kernel, arguments);
  if (plan != nullptr && plan->executable.is_direct()) [[likely]] {
    return plan->executable.run_direct(arguments);
  }
  return call_single_in_general(kernel, arguments, generator, plan);
}

std::vector<Tensor> call(const KernelImpl& kernel, std::span<const Argument> arguments,
                         Generator* generator) {
  Plan* const plan = find_plan(kernel, arguments);
  std::unique_ptr<Plan> uncached;
  Executable& executable =
      plan != nullptr ? plan->executable : make_plan(kernel, arguments, uncached);
  return core::translating_bad_alloc([&] {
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
  std::unique_ptr<Plan> uncached;
  if (core::active_recorder == nullptr) make_plan(kernel, arguments, uncached);
}

}  // namespace ridgeline::runtime
