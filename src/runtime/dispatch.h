// Calling a kernel: look up this thread's plan for the arguments' layouts, or make one, and run it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

class Executable;
class PlanCache;

// A null generator means the default one.

/// Throws TypeError, with nothing run, unless the graph has one output.
Tensor call_single(const KernelImpl& kernel, std::span<const Argument> arguments,
                   Generator* generator = nullptr);

std::vector<Tensor> call(const KernelImpl& kernel, std::span<const Argument> arguments,
                         Generator* generator = nullptr);

/// Plans and compiles a call without running it.
void prepare(const KernelImpl& kernel, std::span<const Argument> arguments);

/// This thread's plan for the call, for a front end that runs it itself; null until `prepare`. Run
/// it before the thread makes any other call.
Executable* find_executable(const KernelImpl& kernel, std::span<const Argument> arguments);

/// Lets this thread make calls in the middle of another, as a signal's handler may. While it lives
/// they have a cache of their own, so they neither evict nor reuse the plan that is running.
class NestedCalls {
 public:
  NestedCalls();
  ~NestedCalls();

 private:
  std::unique_ptr<PlanCache> own_;
  PlanCache* outer_;
};

}  // namespace ridgeline::runtime
