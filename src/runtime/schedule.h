// Everything that is decided about a call before any code is compiled.
#pragma once

#include <span>
#include <vector>

#include "plan/overlap.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

struct Schedule {
  graph::Trace trace;
  std::vector<plan::AliasGuard> alias_guards;
  std::vector<plan::Group> groups;
  std::vector<plan::LoopPlan> loops;  ///< one for each group
};

/// Throws whatever makes the call invalid.
Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments);

}  // namespace ridgeline::runtime
