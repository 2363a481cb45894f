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
  const auto address_of = [&](ir::Origin it) {
    return kernel.graph.external(it, arguments).data();
  };
  return make_schedule(ops::lower(kernel.graph, arguments), kernel.options, address_of, observer);
}

Schedule make_schedule(ir::Program lowered, const backend::PlanOptions& options,
                       const std::function<const void*(ir::Origin)>& address_of,
                       const PassObserver& observer) {
  Schedule schedule{std::move(lowered)};
  ir::Program& program = schedule.program;
  const auto after = [&](std::string_view pass) {
    if (core::debug().verify) core::in_context(pass, [&] { verify(program); });
    if (observer) observer(pass, schedule);
  };
  schedule.device = ops::running_device(program);
  after("lowering");

  schedule.alias_guards = passes::merge_aliases(program, address_of);
  after("merging aliases");

  passes::elide_copies(program);
  after("eliding copies");
  const bool crosses_operators = options.fusion == passes::Fusion::across_operators;
  if (crosses_operators) passes::share_reductions(program);
  after("sharing reductions");
  if (crosses_operators) passes::split_at_joins(program);
  after("splitting at joins");

  schedule.splits = passes::fuse(program, options.fusion);
  after("fusion");

  schedule.launches = backend::for_device(schedule.device).plan(program, schedule.device, options);
  after("planning");
  return schedule;
}

}  // namespace ridgeline::runtime
