// The loop plan of a statement that scatters. No tile cuts the scattered dimension, and each walks
// it forwards, so threads cannot change the order in which an element gets its values.

#include <algorithm>

#include "backend/cpu/plan/nests.h"
#include "backend/cpu/plan/tiles.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cpu {
namespace {

/// Threads that share out a row each get at least this much of it. With less, prefetchers keep
/// taking each other's lines: two threads on halves of 256 bytes took 2 to 4 times as long as one.
constexpr std::int64_t least_share_bytes = 512;

/// A scatter with its parallel dimensions simplified.
struct Shape {
  explicit Shape(const ir::Statement& statement) : operands(statement.operands) {
    ir::Domain domain = statement.domain;
    passes::simplify(domain, operands);
    count = domain.sizes.back();
    parallel.assign(domain.sizes.begin(), domain.sizes.end() - 1);
    if (parallel.empty()) {
      parallel.push_back(1);
      for (ir::Access& access : operands) access.strides.insert(access.strides.begin(), 0);
    }
    // A shorter row would cost more to start than it saves.
    constexpr std::int64_t shortest_row = 4;
    const ir::Access& target = operands.front();
    for (std::size_t d = 0; d < parallel.size(); ++d) {
      if (target.strides[d] != 0 && target.strides[d] < std::abs(target.indexed()->stride) &&
          parallel[d] >= shortest_row)
        row = d;
    }
  }

  std::int64_t row_bytes() const { return row ? parallel[*row] * operands.front().unit() : 0; }

  /// Into how many tiles the parallel dimensions can be cut.
  std::int64_t most_tiles() const {
    if (!row) return core::numel(parallel);
    return core::numel(parallel) / parallel[*row] *
           std::max<std::int64_t>(1, row_bytes() / least_share_bytes);
  }

  ir::Accesses operands;
  Dims parallel;
  std::int64_t count;              ///< of the scattered dimension
  std::optional<std::size_t> row;  ///< the parallel dimension that vectors go along, if any
};

std::int64_t task_count(const ir::Statement& statement, const Hardware& hardware) {
  return core::numel(statement.domain.sizes) /
         std::max<std::int64_t>(1, work_per_task(hardware) / work_per_element(statement, hardware));
}

}  // namespace

std::int64_t scatter_parts(const ir::Statement& statement, const Hardware& hardware) {
  const Shape shape(statement);
  const ir::Access& target = shape.operands.front();
  const std::int64_t threads =
      std::min<std::int64_t>(hardware.processors, task_count(statement, hardware));
  // Reading every index costs a part nothing beside long rows, and it then keeps to memory that its
  // thread has just filled. Threads of a few indices would get uneven shares.
  constexpr std::int64_t indices_per_part = 16;
  if (shape.row_bytes() >= 2 * long_row_bytes &&
      target.indexed()->size >= indices_per_part * threads)
    return std::max<std::int64_t>(
        1, threads / (core::numel(shape.parallel) / shape.parallel[*shape.row]));

  // Beside shorter work it pays only among several threads, or if the writes miss the cache: two
  // parts took 1.3 times as long as one for rows of 64 bytes, and 0.7 for elements of a 9 MB
  // target.
  constexpr std::int64_t fewest_for_rows = 4;
  constexpr std::int64_t most_parts = 16;
  const std::int64_t wanted = std::min(threads / shape.most_tiles(), most_parts);
  const std::int64_t target_bytes =
      target.indexed()->size * std::max(target.unit(), shape.row_bytes());
  const bool pays =
      (shape.row && wanted >= fewest_for_rows) || target_bytes > 8 * hardware.l2_bytes;
  return pays ? std::max<std::int64_t>(1, wanted) : 1;
}

LoopPlan plan_scatter(const ir::Statement& statement, const Hardware& hardware) {
  const Shape shape(statement);
  const Dims& sizes = shape.parallel;
  LoopPlan plan{.kind = LoopPlan::Kind::scattered, .operands = shape.operands};
  const std::int64_t tasks = task_count(statement, hardware);

  // Rows stay whole unless threads would have nothing else to share.
  Dims start = tasks < 2 ? sizes : Dims(sizes.size(), 1);
  if (shape.row && tasks >= 2) {
    const std::int64_t length = sizes[*shape.row];
    const std::int64_t shares = core::ceil_div(hardware.processors, core::numel(sizes) / length);
    const std::int64_t least = least_share_bytes / plan.operands.front().unit();
    start[*shape.row] =
        length < 2 * least ? length : std::max(least, core::ceil_div(length, shares));
  }
  const std::int64_t tile =
      std::max<std::int64_t>(1, core::numel(sizes) / std::max<std::int64_t>(1, tasks));
  const std::array wishes{RunWish{&plan.operands.front(), 1}};
  plan.axes = cut_tiles(sizes, start, wishes, tile, tile);

  Dims order;
  for (std::int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (plan.axes[d].count > 1) plan.visit_order.insert(plan.visit_order.begin(), d);
    plan.tile_count *= plan.axes[d].count;
    if (shape.row != d) order.push_back(d);
  }
  order.push_back(std::ssize(sizes));
  if (shape.row) order.push_back(static_cast<std::int64_t>(*shape.row));
  plan.axes.push_back({shape.count, shape.count, 1});
  plan.nests.push_back(
      scatter_nest(statement, tile_operands(plan.operands), plan.axes, order, hardware));
  return plan;
}

}  // namespace ridgeline::cpu
