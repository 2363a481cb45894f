// Everything that is decided about a call before any code is compiled.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/plan/bands.h"
#include "core/arena.h"
#include "passes/overlap.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

struct Schedule {
  ir::Trace trace;
  Device device{};
  std::vector<passes::AliasGuard> alias_guards{};
  std::vector<passes::Group> groups{};
  std::vector<cpu::LoopPlan> loops{};  ///< on the CPU, one for each group
  std::vector<cpu::Band> bands{};
  backend::GridLimits grid_limits{};
};

/// Throws whatever makes the call invalid.
Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments);

/// A group that only copies a run of bytes from another device needs no code.
struct Transfer {
  std::array<ir::Access, 2> operands;  ///< the target, then the source
  std::int64_t bytes;
};
std::optional<Transfer> as_transfer(const Schedule& schedule, const passes::Group& group);

/// What a front end may have to act on around a call.
struct Effects {
  std::pmr::vector<std::int32_t> written_arguments;
  /// The call takes some microseconds or more, which pays for giving up a lock such as Python's.
  bool is_long = false;
};

Effects effects_of(const Schedule& schedule, core::ArenaAllocator allocator);

}  // namespace ridgeline::runtime
