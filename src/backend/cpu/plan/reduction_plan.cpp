// The loop plan of a statement that reduces or scans.
#include <algorithm>
#include <bit>

#include "backend/cpu/plan/nests.h"
#include "backend/cpu/plan/tiles.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cpu {

using ir::Access;

namespace {

/// A walk down columns has a stream for each row. If the hardware does not follow so many, it
/// prefetches further along its rows, or if those are short, all the rows that come after its own.
int prefetch_down_columns(const LoopPlan& plan, const Hardware& hardware) {
  // Fewer elements fill at most a few times the second-level cache, whatever their dtype.
  if (element_count(plan.axes) <= hardware.l2_bytes) return 0;
  // Rows that are prefetched whole must still be cached when their turn comes.
  const std::int64_t longest_span = hardware.l2_bytes / 8;
  std::int64_t span = 1;
  std::int64_t streams = 0;
  for (const Access& it : plan.operands) {
    const std::int64_t step = it.memory() ? std::abs(it.strides.back()) * it.unit() : 0;
    span = std::max(span, step * plan.axes.back().size);
    if (step > 0) streams += plan.axes.back().size;
  }
  if (streams > 0 && streams <= hardware.followed_streams) return 0;
  if (span > longest_span) return long_row_bytes / 2;
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::max<std::int64_t>(span, page_bytes)));
}

/// The hardware loses a walk along short rows, whose last vector steps back. From main memory, even
/// a sum has too many instructions for each cache line to keep enough loads under way.
int prefetch_along_rows(const LoopPlan& plan, const Hardware& hardware) {
  const bool are_short =
      plan.axes.back().size * itemsize(plan.operands.back().dtype()) < long_row_bytes;
  const std::int64_t cached =
      are_short ? hardware.l2_bytes * hardware.processors : hardware.last_level_bytes / 2;
  return distinct_bytes(plan.axes, plan.all_operands()) > cached ? page_bytes : 0;
}

}  // namespace

LoopPlan plan_reduction(const ir::Statement& statement, const Hardware& hardware) {
  LoopPlan plan{.kind = is_scan(statement) ? LoopPlan::Kind::scanned : LoopPlan::Kind::reduced,
                .operands = statement.operands};
  ir::Domain domain = statement.domain;
  passes::simplify(domain, plan.operands);
  Dims& kept = domain.sizes;
  const std::int64_t count = kept.back();
  kept.pop_back();
  if (kept.empty()) {
    kept.push_back(1);
    for (Access& access : plan.operands) access.strides.insert(access.strides.begin(), 1);
  }
  Dims start(kept.size(), 1);
  const bool by_columns = independent_run(domain) == 1;
  if (by_columns) {
    // A walk along memory has a row in each lane, and gains nothing from more rows than lanes.
    const auto crosses_rows = [&](const Access& it) {
      const std::int64_t step = it.indexed() ? it.indexed()->stride : it.strides.back();
      return it.memory() && std::abs(step) > std::abs(it.strides[kept.size() - 1]);
    };
    start.back() =
        std::min<std::int64_t>(kept.back(), std::ranges::any_of(plan.operands, crosses_rows)
                                                ? long_row_bytes
                                                : full_lanes(statement.body, hardware));
    // Only its columns can be shared, so each processor gets some, if they fill a few cache lines.
    constexpr std::int64_t fewest_columns = 64;
    const std::int64_t share =
        core::round_up(core::numel(kept) / hardware.processors + 1, fewest_columns);
    if (is_scan(statement) && core::numel(statement.domain.sizes) > hardware.l2_bytes / 8)
      start.back() = std::min(start.back(), share);
  }
  const std::int64_t task = std::max<std::int64_t>(
      1, work_per_task(hardware) / work_per_element(statement, hardware) / count);
  const std::array wishes{RunWish{&plan.operands.front(), 1}};
  // Less than two tasks of work stays in one tile, on one thread.
  const std::int64_t most = core::numel(kept) < 2 * task ? 4 * task : task;
  plan.axes = cut_tiles(kept, start, wishes, most, most);
  plan.tile_count = tile_count(plan.axes);
  plan.axes.push_back({count, count, 1});
  plan.visit_order = order_tiles(plan.axes, plan.operands, hardware.l2_bytes / 2);
  plan.nests.push_back(
      reduction_nest(statement, tile_operands(plan.operands), plan.axes, hardware));
  plan.nests.back().code.prefetch_bytes =
      by_columns ? prefetch_down_columns(plan, hardware) : prefetch_along_rows(plan, hardware);
  return plan;
}

}  // namespace ridgeline::cpu
