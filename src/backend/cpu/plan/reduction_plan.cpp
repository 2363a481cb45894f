#include "backend/cpu/plan/reduction_plan.h"

#include <algorithm>

#include "backend/cpu/plan/nests.h"
#include "backend/cpu/plan/tiles.h"
#include "passes/domain.h"

namespace ridgeline::cpu {

using core::Dims;
using ir::Access;

LoopPlan plan_reduction(const Group& group, const Hardware& hardware) {
  LoopPlan plan{.kind = LoopPlan::Kind::reduced, .operands = group.operands};
  Dims kept = group.sizes;
  passes::simplify(kept, plan.operands, group.reduction);
  const std::int64_t count = kept.back();
  kept.pop_back();
  if (kept.empty()) {
    kept.push_back(1);
    for (Access& access : plan.operands) access.strides.insert(access.strides.begin(), 1);
  }
  Dims start(kept.size(), 1);
  if (group.reduction.ways == 1) start.back() = std::min(kept.back(), long_row_bytes);
  const std::int64_t task = std::max<std::int64_t>(
      1, work_per_task(hardware) / work_per_element(group, hardware) / count);
  const std::array wishes{RunWish{&plan.operands.front(), 1}};
  const std::int64_t most = core::numel(kept) < 2 * task ? 4 * task : task;
  plan.axes = cut_blocks(kept, start, wishes, most, most);
  for (std::int64_t d = std::ssize(kept) - 1; d >= 0; --d) {
    if (plan.axes[d].count > 1) plan.visit_order.push_back(d);
    plan.block_count *= plan.axes[d].count;
  }
  plan.axes.push_back({count, count, 1});
  plan.passes.push_back(reduce_pass(group, views_of(plan.operands), plan.axes, hardware));
  // A walk down columns has more streams than the processor follows.
  if (group.reduction.ways == 1 && core::numel(group.sizes) > hardware.l2_bytes)
    plan.passes.back().code.lookahead = long_row_bytes / 2;
  return plan;
}

}  // namespace ridgeline::cpu
