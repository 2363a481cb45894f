#include "backend/cpu/plan/loop_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "backend/cpu/plan/nests.h"
#include "backend/cpu/plan/pipeline.h"
#include "backend/cpu/plan/tiles.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cpu {

using ir::Access;

namespace {

namespace inst = ir::inst;

class LoopPlanner {
 public:
  LoopPlanner(const ir::Statement& statement, const Hardware& hardware)
      : statement_(statement),
        hardware_(hardware),
        domain_(statement.domain),
        lanes_(full_lanes(statement.body, hardware)) {
    plan_.operands = statement.operands;
    passes::simplify(domain_, plan_.operands);
    for (const std::int64_t size : sizes_) plan_.axes.push_back({size, size, 1});

    staged_.resize(plan_.operands.size(), false);
    row_start_ = inner();
  }

  LoopPlan plan(std::optional<bool> streams) && {
    // A few vectors need no tiles, threads or staging.
    if (core::numel(sizes_) <= std::int64_t{4} * lanes_) {
      add_nests();
      return std::move(plan_);
    }
    const bool bypasses_caches =
        streams.value_or(from_memory() && !is_cached_move()) && can_stream();
    const bool is_pipelined = bypasses_caches && has_operand_out_of_order();
    if (bypasses_caches)
      output_ = is_pipelined || has_ragged_rows() ? Output::drained : Output::streamed;
    if (!is_pipelined || !is_plain_copy()) choose_row();
    choose_staged();
    if (is_pipelined) {
      cut_pipelined_tiles(plan_, least_tile(), is_plain_copy(), hardware_);
      if (is_plain_copy()) plan_.shortcut = streaming_copy(plan_, hardware_);
    } else {
      choose_tiles();
    }
    add_nests();
    if (is_pipelined) add_prefetches(plan_, hardware_);
    return std::move(plan_);
  }

 private:
  /// How the body's stores reach memory.
  enum class Output : std::uint8_t {
    cached,
    streamed,  ///< they are non-temporal
    drained,   ///< they go to the staging buffer, which is streamed from there
  };

  bool drains() const { return output_ == Output::drained; }
  std::span<const Access> writes() const { return {plan_.operands.data(), statement_.write_count}; }
  std::size_t inner() const { return sizes_.size() - 1; }

  std::int64_t footprint() const { return distinct_bytes(plan_.axes, plan_.all_operands()); }
  bool from_memory() const {
    return outgrows_cache(footprint(), distinct_bytes(plan_.axes, writes()), hardware_);
  }
  bool outgrows_cores() const { return footprint() > hardware_.l2_bytes * hardware_.processors; }

  bool can_stream() const {
    const auto is_dense = [&](const Access& access) { return access.strides[inner()] == 1; };
    return is_idempotent(statement_) && std::ranges::all_of(writes(), is_dense);
  }

  /// A long body fills the reorder buffer, so the processor cannot start the next iteration's loads
  /// early, and each waits for memory. Software prefetch starts them in time. It slows a short
  /// body, unless gaps between the rows make the hardware's prefetcher lose its way. The last-level
  /// cache answers sooner than memory, so it takes a longer body to gain there.
  void choose_prefetch(CodeSpec& code) const {
    const int long_body = from_memory() ? 4 : 16;
    if (!outgrows_cores() || std::ranges::count(staged_, true) > 0 || has_operand_out_of_order())
      return;
    const int rows = rows_to_look_ahead();
    // No load is under way while a tile is drained.
    if (drains() || ir::cost(statement_.body) >= long_body || (rows > 0 && from_memory())) {
      code.prefetch_bytes = page_bytes;
      code.prefetch_rows = rows;
    }
  }

  /// About a page's worth if an input has gaps between its rows, where a prefetch along a row would
  /// often land. Otherwise 0.
  int rows_to_look_ahead() const {
    // Along a longer row few prefetches pass its end.
    constexpr std::int64_t longest_row = std::int64_t{8} * page_bytes;
    if (inner() == 0) return 0;
    for (const Access& it : plan_.all_operands().subspan(statement_.write_count)) {
      const bool has_gaps =
          it.indexed() || (it.strides[inner() - 1] != 0 && !walks_evenly(it, inner() - 1));
      const std::int64_t bytes = sizes_.back() * it.unit();
      if (it.memory() && it.strides.back() == 1 && has_gaps && bytes <= longest_row)
        return static_cast<int>(std::bit_ceil<std::uint64_t>(core::ceil_div(page_bytes, bytes)));
    }
    return 0;
  }

  bool walks_evenly(const Access& access, std::size_t outer) const {
    return access.strides[outer] == access.strides[outer + 1] * sizes_[outer + 1];
  }

  /// Whether each row starts and ends on a cache line, if the first does.
  bool has_whole_lines(const Access& access) const {
    const auto is_whole = [&](std::int64_t count) {
      return count * access.unit() % cache_line_bytes == 0;
    };
    return is_whole(sizes_.back()) && (inner() == 0 || is_whole(access.strides[inner() - 1]));
  }

  /// Short rows with a step, such as the taps of a pooling, would be staged an element at a time.
  /// Whole vectors repay that only with much arithmetic for each such operand.
  bool is_better_in_narrow_vectors() const {
    constexpr std::int64_t fewest_lanes = 4;
    constexpr int cost_of_staging = 8;
    if (inner() == 0 || sizes_.back() < fewest_lanes) return false;
    const auto is_staged_by_element = [&](const Access& it) {
      const std::int64_t step = std::abs(it.strides.back());
      return it.memory() && step > 1 && step <= longest_shuffled_step && !crosses(it) &&
             !walks_evenly(it, inner() - 1) &&
             !can_pack(sizes_.back(), it.strides[inner() - 1], step);
    };
    const auto count = std::ranges::count_if(plan_.operands, is_staged_by_element);
    return count > 0 && ir::cost(statement_.body) <= cost_of_staging * count;
  }

  /// Shuffles fill whole vectors with repeated elements, where a row's own two would overlap. They
  /// take a pattern for each column, and once those outnumber the registers they beat only a large
  /// overlap.
  bool is_better_spread() const {
    constexpr std::int64_t patterns_in_registers = 24;
    const std::int64_t length = sizes_.back();
    return is_copy_of_bits() && plan_.operands[1].strides.back() == 0 && length != lanes_ &&
           length / 2 < lanes_ && (length <= patterns_in_registers || length < lanes_ + lanes_ / 2);
  }

  /// Chooses the inner axes that the body sees as one row. Rows that are shorter than a vector, or
  /// that would stream parts of cache lines, take in the axes around them.
  void choose_row() {
    const Access& output = plan_.operands.front();
    const std::int64_t item = itemsize(output.dtype());
    std::int64_t length = sizes_.back();
    const bool ragged = output_ == Output::streamed && !has_whole_lines(output);
    const std::int64_t wanted =
        ragged ? long_row_bytes / item : (length < lanes_ || is_better_spread() ? 4 * lanes_ : 0);
    // An indexed operand cannot be staged, since only the body knows which elements it reaches.
    const auto can_widen = [&](const Access& access) {
      return (&access != &output && !access.indexed()) || walks_evenly(access, row_start_ - 1);
    };
    const bool widens = !is_better_in_narrow_vectors();
    while (widens && row_start_ > 0 && length < wanted &&
           std::ranges::all_of(plan_.operands, can_widen)) {
      length *= sizes_[--row_start_];
    }
    if (ragged && length < wanted) output_ = Output::cached;
    if (row_start_ != inner()) plan_.kind = LoopPlan::Kind::widened;
  }

  bool can_transpose(const Access& access) const {
    const std::int64_t square = least_square(access.dtype());
    for (std::size_t d = 0; d < inner(); ++d) {
      if (access.strides[d] == 1 && sizes_[d] >= square) return sizes_.back() >= square;
    }
    return false;
  }

  /// Philox gives eight neighbouring draws at once, and a walk across them would waste seven.
  static bool counts_draws(const Access& access) {
    return std::get<ir::Counted>(access.source).unit == ir::Counted::Unit::draw;
  }

  void choose_staged() {
    for (std::size_t k = 1; k < plan_.operands.size(); ++k) {
      const Access& access = plan_.operands[k];
      for (std::size_t d = row_start_; d < inner(); ++d) {
        if (!walks_evenly(access, d)) staged_[k] = true;
      }
      if (!crosses(access)) continue;
      if (access.memory() ? can_transpose(access) : counts_draws(access)) staged_[k] = true;
      if (plan_.kind == LoopPlan::Kind::flat) plan_.kind = LoopPlan::Kind::transposed;
    }
  }

  /// Rounds the number of tasks so that every thread gets as many. While the work fits in the
  /// cores' own caches, each gets one: a task that another thread stole would have to bring its
  /// data along.
  std::int64_t shared_evenly(std::int64_t tasks) const {
    const std::int64_t threads = hardware_.processors;
    if (tasks <= threads || !outgrows_cores()) return std::min(tasks, threads);
    return tasks / threads * threads;
  }

  /// A widened row's inner axes are never cut.
  Dims least_tile() const {
    Dims tile(sizes_.size(), 1);
    std::copy(sizes_.begin() + row_start_ + 1, sizes_.end(), tile.begin() + row_start_ + 1);
    return tile;
  }

  void choose_tiles() {
    constexpr std::int64_t work_of_staging = 8;  // An element's shuffles, as if they moved bytes.
    std::int64_t work = work_per_element(statement_, hardware_);
    std::int64_t cached_bytes = 0;  // What must stay in the cache, for each element of a tile.
    // Main memory wants long runs from every operand, so there a tile is kept in the second level.
    const bool large_tiles = std::ranges::any_of(plan_.operands, ir::crosses) && from_memory();
    const bool is_direct = !drains() && direct_copy(tile_operands(plan_.operands)).has_value();
    const bool favours_output = !large_tiles && !is_direct;
    std::vector<RunWish> wishes;
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const Access& access = plan_.operands[k];
      const std::int64_t item = itemsize(access.dtype());
      const bool cached = staged_[k] || crosses(access);
      if (cached) work += work_of_staging;
      if (cached || (k == 0 && drains())) cached_bytes += item;
      if (k == 0 || crosses(access))
        wishes.push_back({&access, k == 0 && favours_output ? output_run_weight : 1});
    }
    // A thread starts on one dense run at almost no cost, so such work is shared out sooner.
    if (sizes_.size() == 1 && !outgrows_cores()) work += work / 2;
    const std::int64_t task = std::max<std::int64_t>(lanes_, work_per_task(hardware_) / work);
    std::int64_t preferred = task;
    std::int64_t most = task;
    if (cached_bytes > 0) {
      preferred = (large_tiles ? hardware_.l2_bytes / 4 : hardware_.l1_bytes / 2) / cached_bytes;
      // Long runs along three different axes need a larger tile.
      constexpr std::int64_t growth_for_three_layouts = 2;
      if (wishes.size() > 2) preferred *= growth_for_three_layouts;
      // Shuffles that go straight to the output keep nothing in the cache.
      constexpr std::int64_t growth_if_unstaged = 4;
      if (is_direct) preferred *= growth_if_unstaged;
      most = std::max(preferred, 2 * hardware_.l1_bytes / cached_bytes);
    } else if (core::numel(sizes_) < 2 * task) {
      return;
    }
    std::int64_t tasks = std::max<std::int64_t>(1, core::numel(sizes_) / task);
    if (sizes_.size() == 1) {
      plan_.axes = {cut_evenly(sizes_[0], shared_evenly(tasks))};
      tasks = plan_.axes[0].count;
    } else {
      if (!outgrows_cores()) tasks = shared_evenly(tasks);
      plan_.axes = cut_tiles(sizes_, least_tile(), wishes, preferred, most);
    }
    plan_.visit_order = order_tiles(plan_.axes, plan_.operands, hardware_.l2_bytes / 2);
    plan_.tile_count = tile_count(plan_.axes);
    plan_.tiles_per_task = core::ceil_div(plan_.tile_count, tasks);
  }

  /// Makes room for one tile of `like`, dense along the axes of `order`, the last of them
  /// innermost. Broadcast axes before `spread_from` stay broadcast, and take no room.
  TileOperand add_staging(const TileOperand& like, Ints order, std::size_t spread_from) {
    TileOperand staging{
        {plan_.operands.size(), plan_.staging_bytes}, like.dtype, false, Dims(sizes_.size(), 0)};
    std::int64_t elements = 1;
    for (const std::int64_t d : order | std::views::reverse) {
      if (like.strides[d] == 0 && std::cmp_less(d, spread_from)) continue;
      const Axis& axis = plan_.axes[d];
      staging.strides[d] = elements;
      elements *= std::max(axis.tile, axis.extent(axis.count - 1));
    }
    plan_.staging_bytes += core::round_up(elements * itemsize(like.dtype), cache_line_bytes);
    return staging;
  }

  /// Computes a counted operand's values in their own order, into the staging buffer. The
  /// instruction `use` then loads them from there.
  TileOperand stage_counted(const TileOperand& counted, ir::Instruction& use) {
    const std::array operands{add_staging(counted, axes_by_stride(counted), sizes_.size()),
                              counted};
    ir::Body body;
    ir::Instruction value = renumbered(use, 1);
    if (use.as<inst::Draw>()) {
      body.push_back(statement_.body[use.inputs[0]]);
      value.inputs = {0};
    }
    body.push_back(value);
    body.push_back({inst::Store{0}, use.dtype, {static_cast<std::int32_t>(body.size() - 1)}});
    plan_.nests.push_back(pointwise_nest(std::move(body), operands, plan_.axes, hardware_));
    use = {inst::Load{*references(use).operand}, use.dtype};
    return operands[0];
  }

  Nest copy(const TileOperand& to, const TileOperand& from) const {
    Nest nest = copy_nest(to, from, plan_.axes, hardware_);
    // The staging buffer is cached, so the source is the one to go through in its own order.
    auto* const it = std::get_if<nest::Transpose>(&nest.code.kind);
    if (it != nullptr && to.place.operand == plan_.operands.size())
      it->order = nest::Transpose::Order::columns;
    return nest;
  }

  /// Whether the statement copies elements unchanged. A load of bool makes any nonzero byte 1.
  bool is_copy_of_bits() const {
    return is_copy(statement_) && plan_.operands[1].dtype() != DType::bool_;
  }
  /// The same, and each only once.
  bool is_plain_copy() const {
    return is_copy_of_bits() && std::ranges::count(plan_.operands[1].strides, 0) == 0;
  }

  /// A dense copy goes to `memmove`, which beats streaming for as long as both tensors fit the
  /// cache.
  bool is_cached_move() const {
    return is_plain_copy() && inner() == 0 && plan_.operands[1].strides[0] == 1 &&
           footprint() <= hardware_.last_level_bytes;
  }

  /// Whether rows fill vectors, but are ragged. Several of them together can be drained.
  bool has_ragged_rows() const {
    const std::int64_t bytes = sizes_.back() * itemsize(plan_.operands[0].dtype());
    return inner() > 0 && sizes_.back() >= lanes_ && is_ragged(bytes) &&
           walks_evenly(plan_.operands[0], inner() - 1);
  }

  bool has_operand_out_of_order() const {
    return std::ranges::any_of(plan_.operands, [&](const Access& it) {
      return is_out_of_order(it, plan_.axes, hardware_);
    });
  }

  /// A copy needs no staging of its input if it is drained, or if shuffles can do it in the cache.
  std::optional<Nest> direct_copy(std::span<const TileOperand> operands) const {
    if (drains() && is_plain_copy()) return copy(operands[0], operands[1]);
    if (!is_copy_of_bits() || output_ == Output::streamed || !staged_[1] || from_memory())
      return std::nullopt;
    return unstaged_copy_nest(operands[0], operands[1], plan_.axes, hardware_);
  }

  void add_nests() {
    std::vector<TileOperand> operands = tile_operands(plan_.operands);
    const TileOperand output = operands[0];
    if (drains()) operands[0] = add_staging(output, axes_by_stride(output), 0);
    if (std::optional<Nest> nest = direct_copy(operands)) {
      plan_.nests.push_back(std::move(*nest));
    } else {
      add_body(operands);
    }
    if (drains()) plan_.nests.push_back(drain_nest(output, operands[0], plan_.axes));
  }

  void add_body(std::vector<TileOperand> operands) {
    ir::Body body = statement_.body;
    for (ir::Instruction& instruction : body) {
      const std::optional<std::size_t> k = references(instruction).operand;
      if (k && operands[*k].is_counted && staged_[*k])
        operands[*k] = stage_counted(operands[*k], instruction);
    }
    std::vector<Nest> copies_out;
    for (std::size_t k = 1; k < operands.size(); ++k) {
      if (!staged_[k]) continue;
      const TileOperand staging = add_staging(operands[k], axes_by_stride(operands[0]), row_start_);
      if (k < statement_.write_count) {
        copies_out.push_back(copy(operands[k], staging));
      } else {
        plan_.nests.push_back(copy(staging, operands[k]));
        plan_.nests.back().reusable = plan_.operands[k].memory() != nullptr;
      }
      operands[k] = staging;
    }
    Nest main = pointwise_nest(std::move(body), operands, plan_.axes, hardware_);
    main.code.idempotent = is_idempotent(statement_);
    choose_prefetch(main.code);
    main.code.streaming = output_ == Output::streamed && copies_out.empty();
    // A non-temporal store needs a dense output, and at least 16 bytes at once.
    for (std::size_t k = 0; k < statement_.write_count; ++k) {
      const auto& [dtype, stride_kind] = main.code.operands[k];
      main.code.streaming &= stride_kind == StrideKind::unit &&
                             itemsize(dtype) * main.code.lanes * main.code.unroll >= shuffle_bytes;
    }
    // Where a streamed row's cache lines start is known only at run time, so it needs its loops.
    if (main.code.streaming && main.code.row_vectors > 0) {
      main.code.unroll = static_cast<int>(std::bit_floor<unsigned>(main.code.row_vectors));
      main.code.row_vectors = 0;
    }
    plan_.nests.push_back(std::move(main));
    std::ranges::move(copies_out, std::back_inserter(plan_.nests));
  }

  const ir::Statement& statement_;
  const Hardware& hardware_;
  ir::Domain domain_;
  const Dims& sizes_ = domain_.sizes;
  int lanes_;

  std::size_t row_start_ = 0;
  Output output_ = Output::cached;
  boost::container::small_vector<bool, 8> staged_;
  LoopPlan plan_;
};

}  // namespace

std::int64_t work_per_element(const ir::Statement& statement, const Hardware& hardware) {
  constexpr int bytes_per_instruction = 8;  // What the caches move while one instruction runs.
  std::int64_t work =
      1 + ir::cost(statement.body) * bytes_per_instruction / full_lanes(statement.body, hardware);
  for (const Access& access : statement.operands) {
    if (access.indexed() || (!access.strides.empty() && access.strides.back() != 0))
      work += itemsize(access.dtype());
  }
  return work;
}

LoopPlan plan_loops(const ir::Statement& statement, const Hardware& hardware,
                    std::optional<bool> streams) {
  if (is_scatter(statement)) return plan_scatter(statement, hardware);
  return is_parallel(statement.domain) ? LoopPlanner(statement, hardware).plan(streams)
                                       : plan_reduction(statement, hardware);
}

}  // namespace ridgeline::cpu
