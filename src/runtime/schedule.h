// Everything that is decided about a call before any code is compiled.
#pragma once

#include <span>
#include <vector>

#include "plan/bands.h"
#include "plan/overlap.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

struct Schedule {
  graph::Trace trace;
  std::vector<plan::AliasGuard> alias_guards;
  std::vector<plan::Group> groups;
  std::vector<plan::LoopPlan> loops;  ///< one for each group
  std::vector<plan::Band> bands;
};

/// Throws whatever makes the call invalid.
Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments);

/// What a front end may have to act on around a call.
struct Effects {
  std::vector<std::int32_t> written_arguments;
  /// The call takes some microseconds or more, which pays for giving up a lock such as Python's.
  bool is_long = false;
};

Effects effects_of(const Schedule& schedule);

}  // namespace ridgeline::runtime
