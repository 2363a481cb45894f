#include "backend/cpu/plan/pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/plan/tiles.h"

namespace ridgeline::cpu {
namespace {

using ir::Access;

/// Whether the operand lies at known addresses, and is too large to stay in a core's caches.
bool is_large(const Access& access, std::span<const Axis> axes, const Hardware& hardware) {
  return access.memory() != nullptr && access.indexed() == nullptr &&
         distinct_bytes(axes, access) > hardware.l2_bytes / 2;
}

/// Whether every row of the output is whole cache lines, if its first starts on one.
bool writes_whole_lines(const LoopPlan& plan) {
  const Access& output = plan.operands.front();
  Dims steps = output.strides;
  steps.back() = plan.axes.back().size;
  return std::ranges::all_of(
      steps, [&](std::int64_t step) { return step * output.unit() % cache_line_bytes == 0; });
}

/// The ends of the output's runs cannot be streamed, so a copy spends most of its tile on those. A
/// transpose of whole lines has no such ends, and a hardware prefetcher gains from long runs of its
/// input, unless those are bytes, of which a tile has too many runs.
std::int64_t copy_output_weight(const LoopPlan& plan, const Hardware& hardware) {
  const Access& input = plan.operands.back();
  const bool favours_input = hardware.followed_streams > 0 && input.strides.back() != 1 &&
                             itemsize(input.dtype()) > 1 && writes_whole_lines(plan);
  return favours_input ? 1 : output_run_weight;
}

/// In the order of an input, a cache line that two tiles share is still cached for the second.
void visit_in_order_of(const Access& input, LoopPlan& plan, const Hardware& hardware) {
  plan.visit_order = order_tiles(plan.axes, plan.operands, hardware.l2_bytes / 2);
  std::ranges::stable_sort(plan.visit_order, {},
                           [&](std::int64_t d) { return std::abs(input.strides[d]); });
  plan.tile_count = tile_count(plan.axes);
}

/// Makes each tile of a copy one run of its source, which the hardware's prefetcher then follows.
void cut_along_source(LoopPlan& plan, const Hardware& hardware) {
  const RunWish wish{&plan.operands.back(), 1};
  const std::int64_t elements = work_per_task(hardware) / 2 / wish.access->unit();
  Dims one_row(plan.axes.size(), 1);
  one_row.back() = plan.axes.back().size;
  plan.axes = cut_tiles(sizes_of(plan.axes), one_row, {&wish, 1}, elements, elements);
  visit_in_order_of(*wish.access, plan, hardware);
  plan.tiles_per_task = 1;
}

bool is_transpose(const Nest& it) { return std::holds_alternative<nest::Transpose>(it.code.kind); }

/// Has a transpose prefetch its own source. Narrow loads spread those prefetches evenly, and reach
/// the ends of runs that do not start on a line. They also come back to each line, so the lines
/// must not evict each other.
void prefetch_by_itself(Nest& nest) {
  constexpr std::int64_t second_level_ways = 16;
  auto& transpose = std::get<nest::Transpose>(nest.code.kind);
  transpose.prefetches = true;
  transpose.order = nest::Transpose::Order::columns;
  if (rows_in_one_set(nest.code.lanes, nest.strides[1].back()) <= second_level_ways)
    transpose.rows = transpose.side;
}

}  // namespace

bool is_out_of_order(const Access& access, std::span<const Axis> axes, const Hardware& hardware) {
  // The hardware follows this many runs side by side, such as an image's planes.
  constexpr std::int64_t few_runs = 4;
  if (!is_large(access, axes, hardware)) return false;
  std::int64_t inner_bytes = itemsize(access.dtype());
  for (std::size_t d = axes.size() - 1; d > 0 && inner_bytes < page_bytes; --d) {
    for (std::size_t outer = 0; outer < d; ++outer) {
      const std::int64_t stride = std::abs(access.strides[outer]);
      if (stride != 0 && stride < std::abs(access.strides[d]) &&
          std::min(axes[d].size, axes[outer].size) > few_runs)
        return true;
    }
    inner_bytes *= axes[d].size;
  }
  return false;
}

void cut_pipelined_tiles(LoopPlan& plan, Dims start, bool is_copy, const Hardware& hardware) {
  std::vector<RunWish> wishes{
      {&plan.operands.front(), is_copy ? copy_output_weight(plan, hardware) : 1}};
  std::int64_t bytes_per_element = 0;
  for (const Access& access : plan.operands) {
    if (!is_out_of_order(access, plan.axes, hardware)) continue;
    wishes.push_back({&access, 1});
    bytes_per_element += itemsize(access.dtype());
  }
  const Dims sizes = sizes_of(plan.axes);
  // The drain needs the output's dense axis for its rows.
  start.back() = std::max<std::int64_t>(start.back(), 2);
  const auto cut = [&](std::int64_t bytes) {
    const std::int64_t preferred = std::max<std::int64_t>(1, bytes / bytes_per_element);
    plan.axes = cut_tiles(sizes, start, wishes, preferred, 4 * preferred);
  };
  // A copy's small tile stays in the first-level cache together with its source. A transpose can
  // afford one only if that leaves the output's runs long.
  cut(is_copy ? hardware.l1_bytes / 4 : hardware.l1_bytes);
  const bool transposes = is_copy && plan.operands.back().strides.back() != 1;
  if (transposes && run_bytes(plan.axes, plan.operands.front()) < long_row_bytes)
    cut(hardware.l1_bytes);

  visit_in_order_of(*wishes[1].access, plan, hardware);
  // Nothing prefetches a thread's first tile.
  constexpr std::int64_t tiles_per_task = 8;
  plan.tiles_per_task = tiles_per_task;
}

std::shared_ptr<const LoopPlan> streaming_copy(LoopPlan plan, const Hardware& hardware) {
  if (!writes_whole_lines(plan)) return nullptr;
  const std::vector<TileOperand> operands = tile_operands(plan.operands);
  const std::int64_t line = cache_line_bytes / itemsize(operands[0].dtype);
  if (operands[1].strides.back() != 1) {
    Nest nest = copy_nest(operands[0], operands[1], plan.axes, hardware);
    if (!is_transpose(nest) || plan.axes.back().tile % line != 0) return nullptr;
    nest.code.lanes = static_cast<int>(line);
    nest.code.streaming = true;
    prefetch_by_itself(nest);
    plan.nests = {std::move(nest)};
  } else if (plan.axes.back().size > line) {
    cut_along_source(plan, hardware);
    plan.nests = {drain_nest(operands[0], operands[1], plan.axes)};
  } else {
    // Memory takes single lines slowly if they are scattered, so those stay in tiles.
    if (plan.axes.back().count > 1) return nullptr;
    plan.nests = {drain_nest(operands[0], operands[1], plan.axes)};
    add_prefetches(plan, hardware);
    std::erase_if(plan.prefetches, [](const Prefetch& it) { return it.ends_only; });
  }
  return std::make_shared<const LoopPlan>(std::move(plan));
}

void add_prefetches(LoopPlan& plan, const Hardware& hardware) {
  const std::vector<TileOperand> operands = tile_operands(plan.operands);
  // A tile that is only transposed and drained needs no list of its source's lines.
  const bool only_transposes = plan.nests.size() == 2 && is_transpose(plan.nests.front());
  if (only_transposes) prefetch_by_itself(plan.nests.front());
  std::int64_t bytes_per_element = 0;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!is_large(plan.operands[k], plan.axes, hardware)) continue;
    Prefetch prefetch{walk_over({&operands[k], 1}, plan.axes), /*ends_only=*/k == 0};
    if (std::abs(prefetch.strides[0].back()) > cache_line_bytes) continue;
    if (!prefetch.ends_only) bytes_per_element += itemsize(operands[k].dtype);
    if (prefetch.ends_only || !only_transposes) plan.prefetches.push_back(std::move(prefetch));
  }
  // The drain could prefetch all by itself. The nests before it take half as much, which keeps
  // memory busy meanwhile, and allows for the lines that runs fill only in part.
  const auto per_line =
      static_cast<int>(cache_line_bytes * bytes_per_element / itemsize(operands[0].dtype));
  const std::span before_drain(plan.nests.begin(), plan.nests.end() - 1);
  for (Nest& nest : before_drain)
    nest.code.queued_bytes = per_line / 2 / static_cast<int>(before_drain.size());
  plan.nests.back().code.queued_bytes = per_line;
}

}  // namespace ridgeline::cpu
