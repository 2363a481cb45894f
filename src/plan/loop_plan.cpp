#include "plan/loop_plan.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "plan/blocks.h"
#include "plan/domain.h"
#include "plan/passes.h"

namespace ridgeline::plan {
namespace {

using graph::Primitive;

/// A row this long loses little to the partial cache lines at its ends.
constexpr std::int64_t long_row_bytes = 2048;
/// A short run costs the output more than an input, since the body runs along it.
constexpr std::int64_t output_run_weight = 4;

class LoopPlanner {
 public:
  LoopPlanner(const Group& group, const Hardware& hardware)
      : group_(group),
        hardware_(hardware),
        sizes_(group.sizes),
        lanes_(full_lanes(group.body, hardware)) {
    plan_.operands = group.operands;
    simplify(sizes_, plan_.operands);
    for (const std::int64_t size : sizes_) plan_.axes.push_back({size, size, 1});
    const auto reads = std::span(plan_.operands).subspan(group.write_count);
    in_place_ = std::ranges::find_first_of(reads, writes()) != reads.end();
    staged_.resize(plan_.operands.size(), false);
  }

  LoopPlan plan() && {
    if (core::numel(sizes_) > 4 * lanes_) {
      plan_.streaming = should_stream();
      choose_run();
      choose_stages();
      choose_blocks();
    }
    add_passes();
    return std::move(plan_);
  }

 private:
  std::span<const Access> writes() const { return {plan_.operands.data(), group_.write_count}; }
  std::size_t inner() const { return sizes_.size() - 1; }

  /// Outputs that will have left the cache before they are read may as well never enter it.
  bool should_stream() const {
    std::int64_t footprint = 0;
    for (const Access& access : plan_.operands) footprint += distinct_bytes(plan_.axes, access);
    const auto is_dense = [&](const Access& access) { return access.strides[inner()] == 1; };
    return footprint > hardware_.last_level_bytes / 4 * 3 && !in_place_ &&
           std::ranges::all_of(writes(), is_dense);
  }

  bool walks_evenly(const Access& access, std::size_t outer) const {
    return access.strides[outer] == access.strides[outer + 1] * sizes_[outer + 1];
  }

  /// The run is the axes that the body sees as one row. A short row takes in the axes around it.
  void choose_run() {
    const Access& output = plan_.operands.front();
    const std::int64_t item = itemsize(output.dtype);
    std::int64_t length = sizes_.back();
    const bool ragged = plan_.streaming && length * item % cache_line_bytes != 0;
    const std::int64_t wanted = ragged ? long_row_bytes / item : (length < lanes_ ? 4 * lanes_ : 0);
    for (run_start_ = inner();
         run_start_ > 0 && length < wanted && walks_evenly(output, run_start_ - 1);) {
      length *= sizes_[--run_start_];
    }
    if (ragged && length < wanted) plan_.streaming = false;
    if (run_start_ != inner()) plan_.kind = LoopPlan::Kind::widened;
  }

  /// Whether the operand's memory runs along another axis than the output's.
  bool crosses(const Access& access) const {
    const std::int64_t step = std::abs(access.strides[inner()]);
    return std::ranges::any_of(access.strides, [&](std::int64_t stride) {
      return stride != 0 && std::abs(stride) < step;
    });
  }

  bool can_transpose(const Access& access) const {
    const std::int64_t square = shuffle_bytes / itemsize(access.dtype);
    for (std::size_t d = 0; d < inner(); ++d) {
      if (access.strides[d] == 1 && sizes_[d] >= square) return sizes_.back() >= square;
    }
    return false;
  }

  void choose_stages() {
    for (std::size_t k = 1; k < plan_.operands.size(); ++k) {
      const Access& access = plan_.operands[k];
      for (std::size_t d = run_start_; d < inner(); ++d) {
        if (!walks_evenly(access, d)) staged_[k] = true;
      }
      if (!crosses(access)) continue;
      if (access.draws || can_transpose(access)) staged_[k] = true;
      if (plan_.kind == LoopPlan::Kind::flat) plan_.kind = LoopPlan::Kind::tiled;
    }
  }

  void choose_blocks() {
    std::int64_t work = graph::cost(group_.body) * 8 / lanes_;
    std::int64_t cached_bytes = 0;  // for each element of a block, what must stay in the cache
    std::vector<RunWish> wishes;
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const Access& access = plan_.operands[k];
      const std::int64_t item = itemsize(access.dtype);
      const bool cached = staged_[k] || crosses(access);
      work += (access.strides[inner()] != 0 ? item : 0) + (cached ? 8 : 0);
      if (cached) cached_bytes += item;
      if (k == 0 || crosses(access)) wishes.push_back({&access, k == 0 ? output_run_weight : 1});
    }
    // Work is counted in bytes moved. A thread pays for itself after a few microseconds, in which
    // it moves a good part of its second-level cache.
    const std::int64_t task = std::max<std::int64_t>(lanes_, hardware_.l2_bytes / 4 / work);
    std::int64_t preferred = task;
    std::int64_t most = task;
    if (cached_bytes > 0) {
      preferred = hardware_.l1_bytes / 2 / cached_bytes;
      most = std::max(preferred, 2 * hardware_.l1_bytes / cached_bytes);
    } else if (core::numel(sizes_) < 2 * task) {
      return;
    }
    Dims start(sizes_.size(), 1);
    std::copy(sizes_.begin() + run_start_ + 1, sizes_.end(), start.begin() + run_start_ + 1);
    plan_.axes = cut_blocks(sizes_, start, wishes, preferred, most);
    plan_.visit_order = order_blocks(plan_.axes, plan_.operands, hardware_.l2_bytes / 2);
    for (const Axis& axis : plan_.axes) plan_.block_count *= axis.count;
    const std::int64_t tasks = std::max<std::int64_t>(1, core::numel(sizes_) / task);
    plan_.blocks_per_task = core::ceil_div(plan_.block_count, tasks);
  }

  /// Room for one block of `like`, with the axes of `order` dense, the last of them innermost.
  View add_stage(const View& like, Ints order, std::size_t spread_from) {
    View stage{-1, plan_.stage_bytes, like.dtype, false, Dims(sizes_.size(), 0)};
    std::int64_t elements = 1;
    for (auto it = order.rbegin(); it != order.rend(); ++it) {
      if (like.strides[*it] == 0 && std::cmp_less(*it, spread_from)) continue;
      const Axis& axis = plan_.axes[*it];
      stage.strides[*it] = elements;
      elements *= std::max(axis.block, axis.extent(axis.count - 1));
    }
    plan_.stage_bytes += core::round_up(elements * itemsize(like.dtype), cache_line_bytes);
    return stage;
  }

  /// Draws come eight at a time in their own order, so make them in that order and move them after.
  View stage_draws(const View& draws, graph::Instruction& draw) {
    const std::array views{add_stage(draws, axes_by_stride(draws), sizes_.size()), draws};
    graph::Body body{group_.body[draw.inputs[0]],
                     {Primitive::draw, draw.dtype, {0}, 1},
                     {Primitive::store, draw.dtype, {1}, 0}};
    plan_.passes.push_back(body_pass(std::move(body), views, plan_.axes, hardware_));
    draw = {Primitive::load, draw.dtype, {}, draw.immediate};
    return views[0];
  }

  void add_passes() {
    std::vector<View> views;
    views.reserve(plan_.operands.size());
    for (const Access& access : plan_.operands) {
      views.push_back(
          {static_cast<std::int32_t>(views.size()), 0, access.dtype, access.draws, access.strides});
    }
    graph::Body body = group_.body;
    for (graph::Instruction& instruction : body) {
      if (instruction.primitive == Primitive::draw && staged_[instruction.immediate]) {
        View& draws = views[instruction.immediate];
        draws = stage_draws(draws, instruction);
      }
    }
    std::vector<Pass> moves_out;
    for (std::size_t k = 1; k < views.size(); ++k) {
      if (!staged_[k]) continue;
      const View stage = add_stage(views[k], axes_by_stride(views[0]), run_start_);
      if (k < group_.write_count) {
        moves_out.push_back(move_pass(views[k], stage, plan_.axes, hardware_));
        plan_.streaming = false;
      } else {
        plan_.passes.push_back(move_pass(stage, views[k], plan_.axes, hardware_));
        plan_.passes.back().reusable = views[k].operand >= 0;
      }
      views[k] = stage;
    }
    Pass main = body_pass(std::move(body), views, plan_.axes, hardware_);
    main.code.in_place = in_place_;
    for (std::size_t k = 0; k < group_.write_count; ++k) {
      const auto& [dtype, stepping] = main.code.operands[k];
      plan_.streaming &= stepping == Stepping::unit &&
                         main.code.lanes * main.code.unroll * itemsize(dtype) >= shuffle_bytes;
    }
    main.code.streaming = plan_.streaming;
    plan_.passes.push_back(std::move(main));
    std::ranges::move(moves_out, std::back_inserter(plan_.passes));
  }

  const Group& group_;
  const Hardware& hardware_;
  Dims sizes_;
  int lanes_;
  bool in_place_ = false;
  std::size_t run_start_ = 0;
  boost::container::small_vector<bool, 8> staged_;
  LoopPlan plan_;
};

}  // namespace

LoopPlan plan_loops(const Group& group, const Hardware& hardware) {
  return LoopPlanner(group, hardware).plan();
}

}  // namespace ridgeline::plan
