#include "backend/cpu/plan/loop_plan.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "backend/cpu/plan/nests.h"
#include "backend/cpu/plan/reduction_plan.h"
#include "backend/cpu/plan/tiles.h"
#include "passes/domain.h"

namespace ridgeline::cpu {

using core::Dims;
using ir::Access;

namespace {

using ir::Primitive;

constexpr int page_bytes = 4096;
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
    passes::simplify(sizes_, plan_.operands);
    for (const std::int64_t size : sizes_) plan_.axes.push_back({size, size, 1});
    const auto reads = std::span(plan_.operands).subspan(group.write_count);
    in_place_ = std::ranges::find_first_of(reads, writes()) != reads.end();
    staged_.resize(plan_.operands.size(), false);
  }

  LoopPlan plan(std::optional<bool> streams) && {
    if (core::numel(sizes_) > std::int64_t{4} * lanes_) {
      plan_.streaming = streams.value_or(from_memory()) && can_stream();
      choose_run();
      choose_stages();
      if (try_streaming_transpose()) return std::move(plan_);
      choose_blocks();
    }
    add_passes();
    return std::move(plan_);
  }

 private:
  std::span<const Access> writes() const { return {plan_.operands.data(), group_.write_count}; }
  std::size_t inner() const { return sizes_.size() - 1; }

  std::int64_t bytes_of(std::span<const Access> operands) const {
    std::int64_t bytes = 0;
    for (const Access& access : operands) bytes += distinct_bytes(plan_.axes, access);
    return bytes;
  }
  bool from_memory() const {
    return outgrows_cache(bytes_of(plan_.operands), bytes_of(writes()), hardware_);
  }
  bool outgrows_cores() const {
    return bytes_of(plan_.operands) > hardware_.l2_bytes * hardware_.processors;
  }

  bool can_stream() const {
    const auto is_dense = [&](const Access& access) { return access.strides[inner()] == 1; };
    return !in_place_ && std::ranges::all_of(writes(), is_dense);
  }

  /// A long body fills the processor's window, so its loads start too late to overlap the work
  /// before them. A short one is only slowed by prefetches.
  int lookahead() const {
    constexpr int long_body = 4;
    const bool waits =
        ir::cost(group_.body) >= long_body && plan_.stage_bytes == 0 && outgrows_cores();
    return waits ? page_bytes : 0;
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

  bool any_crosses() const {
    return std::ranges::any_of(plan_.operands, [&](const Access& it) { return crosses(it); });
  }

  bool can_transpose(const Access& access) const {
    const std::int64_t square = least_square(access.dtype);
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
      if (access.counter ? access.dtype == DType::int16 : can_transpose(access)) staged_[k] = true;
      if (plan_.kind == LoopPlan::Kind::flat) plan_.kind = LoopPlan::Kind::tiled;
    }
  }

  /// Each thread gets as many tasks. While the cores' own caches hold the work, that is one: a task
  /// that another thread took over would have to bring its data along.
  std::int64_t shared_evenly(std::int64_t tasks) const {
    const std::int64_t threads = hardware_.processors;
    if (tasks <= threads || !outgrows_cores()) return std::min(tasks, threads);
    return tasks / threads * threads;
  }

  /// A copy that is `unstaged` keeps nothing in the cache, so its tiles can be much wider.
  void choose_blocks(bool unstaged = false) {
    std::int64_t work = work_per_element(group_, hardware_);
    std::int64_t cached_bytes = 0;  // for each element of a block, what must stay in the cache
    // Main memory wants long runs from every operand, so there a tile is kept in the second level.
    const bool large_tiles = any_crosses() && from_memory();
    const bool favours_output = unstaged || (!large_tiles && !is_plain_copy());
    std::vector<RunWish> wishes;
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const Access& access = plan_.operands[k];
      const std::int64_t item = itemsize(access.dtype);
      const bool cached = staged_[k] || crosses(access);
      if (cached) work += 8;
      if (cached) cached_bytes += item;
      if (k == 0 || crosses(access))
        wishes.push_back({&access, k == 0 && favours_output ? output_run_weight : 1});
    }
    // One dense run costs a thread next to nothing to start on.
    if (sizes_.size() == 1 && !outgrows_cores()) work += work / 2;
    const std::int64_t task = std::max<std::int64_t>(lanes_, work_per_task(hardware_) / work);
    std::int64_t preferred = task;
    std::int64_t most = task;
    if (cached_bytes > 0) {
      preferred = (large_tiles ? hardware_.l2_bytes / 4 : hardware_.l1_bytes / 2) / cached_bytes;
      // Runs along three axes need more room.
      if (large_tiles && wishes.size() > 2) preferred *= 2;
      if (unstaged) preferred *= 16;
      most = std::max(preferred, 2 * hardware_.l1_bytes / cached_bytes);
    } else if (core::numel(sizes_) < 2 * task) {
      return;
    }
    Dims start(sizes_.size(), 1);
    std::copy(sizes_.begin() + run_start_ + 1, sizes_.end(), start.begin() + run_start_ + 1);
    plan_.axes = cut_blocks(sizes_, start, wishes, preferred, most);
    std::int64_t tasks = std::max<std::int64_t>(1, core::numel(sizes_) / task);
    if (sizes_.size() == 1) {
      plan_.axes = {cut_evenly(sizes_[0], shared_evenly(tasks))};
      tasks = plan_.axes[0].count;
    }
    plan_.visit_order = order_blocks(plan_.axes, plan_.operands, hardware_.l2_bytes / 2);
    plan_.block_count = 1;
    for (const Axis& axis : plan_.axes) plan_.block_count *= axis.count;
    plan_.blocks_per_task = core::ceil_div(plan_.block_count, tasks);
  }

  /// Room for one block of `like`, with the axes of `order` dense, the last of them innermost.
  View add_stage(const View& like, Ints order, std::size_t spread_from) {
    View stage{-1, plan_.stage_bytes, like.dtype, false, Dims(sizes_.size(), 0)};
    std::int64_t elements = 1;
    for (const std::int64_t d : order | std::views::reverse) {
      if (like.strides[d] == 0 && std::cmp_less(d, spread_from)) continue;
      const Axis& axis = plan_.axes[d];
      stage.strides[d] = elements;
      elements *= std::max(axis.block, axis.extent(axis.count - 1));
    }
    plan_.stage_bytes += core::round_up(elements * itemsize(like.dtype), cache_line_bytes);
    return stage;
  }

  /// Draws come eight at a time in their own order, so count in that order and move the results.
  View stage_counter(const View& counter, ir::Instruction& use) {
    const std::array views{add_stage(counter, axes_by_stride(counter), sizes_.size()), counter};
    ir::Body body;
    if (use.primitive == Primitive::draw) body.push_back(group_.body[use.inputs[0]]);
    body.push_back({use.primitive, use.dtype, {}, 1});
    body.push_back({Primitive::store, use.dtype, {static_cast<std::int32_t>(body.size() - 1)}, 0});
    plan_.passes.push_back(body_pass(std::move(body), views, plan_.axes, hardware_));
    use = {Primitive::load, use.dtype, {}, use.immediate};
    return views[0];
  }

  Pass move(const View& to, const View& from) const {
    Pass pass = move_pass(to, from, plan_.axes, hardware_);
    if (pass.code.nest == CodeSpec::Nest::transpose && outgrows_cores())
      pass.code.lookahead = page_bytes;
    return pass;
  }

  /// Of an input that is read once, and whose bits are the output's.
  bool is_plain_copy() const {
    const ir::Instruction& first = group_.body.front();
    return group_.body.size() == 2 && first.primitive == Primitive::load &&
           first.dtype != DType::bool_ && std::ranges::count(plan_.operands[1].strides, 0) == 0;
  }

  /// A transposed copy streams straight to its output, if it can do so by whole cache lines.
  bool try_streaming_transpose() {
    if (!plan_.streaming || !is_plain_copy() || !staged_[1]) return false;
    choose_blocks(/*unstaged=*/true);
    const std::vector<View> views = views_of(plan_.operands);
    Hardware with_whole_lines = hardware_;
    with_whole_lines.vector_bytes = cache_line_bytes;
    Pass pass = move_pass(views[0], views[1], plan_.axes, with_whole_lines);
    if (pass.code.nest != CodeSpec::Nest::transpose ||
        pass.code.lanes * itemsize(views[0].dtype) != cache_line_bytes ||
        pass.slots[0].strides[pass.loops.size() - 2] % cache_line_bytes != 0) {
      return false;
    }
    pass.code.streaming = true;
    pass.code.lookahead = page_bytes;
    plan_.passes.push_back(std::move(pass));
    return true;
  }

  /// Nor does a copy that stays in the cache need a stage, if it moves whole vectors.
  bool try_direct_move(std::span<const View> views) {
    if (plan_.streaming || !is_plain_copy() || !staged_[1] || from_memory()) return false;
    Pass pass = move(views[0], views[1]);
    if (pass.code.nest == CodeSpec::Nest::rows) return false;
    plan_.passes.push_back(std::move(pass));
    return true;
  }

  void add_passes() {
    std::vector<View> views = views_of(plan_.operands);
    if (try_direct_move(views)) return;
    ir::Body body = group_.body;
    for (ir::Instruction& instruction : body) {
      if (instruction.counts() && staged_[instruction.immediate]) {
        View& counter = views[instruction.immediate];
        counter = stage_counter(counter, instruction);
      }
    }
    std::vector<Pass> moves_out;
    for (std::size_t k = 1; k < views.size(); ++k) {
      if (!staged_[k]) continue;
      const View stage = add_stage(views[k], axes_by_stride(views[0]), run_start_);
      if (k < group_.write_count) {
        moves_out.push_back(move(views[k], stage));
        plan_.streaming = false;
      } else {
        plan_.passes.push_back(move(stage, views[k]));
        plan_.passes.back().reusable = views[k].operand >= 0;
      }
      views[k] = stage;
    }
    Pass main = body_pass(std::move(body), views, plan_.axes, hardware_);
    main.code.in_place = in_place_;
    main.code.lookahead = lookahead();
    for (std::size_t k = 0; k < group_.write_count; ++k) {
      const auto& [dtype, stepping] = main.code.operands[k];
      plan_.streaming &= stepping == Stepping::unit &&
                         itemsize(dtype) * main.code.lanes * main.code.unroll >= shuffle_bytes;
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

std::int64_t work_per_element(const Group& group, const Hardware& hardware) {
  std::int64_t work = 1 + ir::cost(group.body) * 8 / full_lanes(group.body, hardware);
  for (const Access& access : group.operands) {
    if (!access.strides.empty() && access.strides.back() != 0) work += itemsize(access.dtype);
  }
  return work;
}

LoopPlan plan_loops(const Group& group, const Hardware& hardware, std::optional<bool> streams) {
  return group.reduction ? plan_reduction(group, hardware)
                         : LoopPlanner(group, hardware).plan(streams);
}

}  // namespace ridgeline::cpu
