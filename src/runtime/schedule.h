// The pipeline from a graph to launch plans: all that is decided about a call before it compiles.
#pragma once

#include "backend/backend.h"
#include "passes/aliasing.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

struct Schedule {
  ir::Program program;
  Device device{};
  passes::AliasGuards alias_guards{};
  std::vector<passes::Split> splits{};  ///< for the statements as fusion left them
  std::vector<std::unique_ptr<backend::LaunchPlan>> launches{};
};

/// Is called after each pass, with the pass's name.
using PassObserver = std::function<void(std::string_view, const Schedule&)>;

/// Throws whatever makes the call invalid.
Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments,
                       const PassObserver& observer = {});

/// The same from a program that is lowered already. `address_of` is for `passes::merge_aliases`.
Schedule make_schedule(ir::Program lowered, const backend::PlanOptions& options,
                       const std::function<const void*(ir::Origin)>& address_of,
                       const PassObserver& observer = {});

}  // namespace ridgeline::runtime
