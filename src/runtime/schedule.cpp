#include "runtime/schedule.h"

#include "core/debug.h"
#include "core/fail.h"
#include "ir/verify.h"
#include "ops/lowering.h"
#include "ops/placement.h"
#include "passes/elide_copies.h"
#include "passes/share_reductions.h"
#include "passes/split_at_joins.h"

namespace ridgeline::runtime {

Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments,
                       const PassObserver& observer) {
  Schedule schedule{ops::lower(kernel.graph, arguments)};
  ir::Program& program = schedule.program;
  const auto after = [&](std::string_view pass) {
    if (core::debug().verify) core::in_context(pass, [&] { verify(program); });
    if (observer) observer(pass, schedule);
  };
  schedule.device = ops::running_device(program);
  after("lowering");

  schedule.alias_guards = passes::merge_aliases(
      program, [&](ir::Origin it) { return kernel.graph.external(it, arguments).data(); });
  after("merging aliases");

  passes::elide_copies(program);
  after("eliding copies");
  const bool crosses_operators = kernel.options.fusion == passes::Fusion::across_operators;
  if (crosses_operators) passes::share_reductions(program);
  after("sharing reductions");
  if (crosses_operators) passes::split_at_joins(program);
  after("splitting at joins");

  schedule.splits = passes::fuse(program, kernel.options.fusion);
  after("fusion");

  schedule.launches =
      backend::for_device(schedule.device).plan(program, schedule.device, kernel.options);
  after("planning");
  return schedule;
}

}  // namespace ridgeline::runtime
