#include "backend/cuda/plan/loops.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "ir/queries.h"

namespace ridgeline::cuda {

using ir::Access;

namespace {

/// Each thread must have this many bytes of loads under way, to hide the latency of memory.
constexpr std::int64_t bytes_in_flight = 32;
/// A sequential grid has fewer threads. So each loads more at once, and small thread blocks spread
/// them over all the processors.
constexpr std::int64_t walk_bytes_in_flight = 64;
constexpr int sequential_block = 64;
/// Unrolling and vectors copy the body. These bound the total ir::code_size of the copies, which
/// costs registers and compile time.
constexpr std::size_t unrolled_size = 256;
constexpr std::size_t vector_size = 1024;
/// A thread loads all its part of a tile at once. A larger tile has longer runs in memory, but
/// takes more registers and leaves more threads idle at the edges.
constexpr std::int64_t tile_bytes_in_flight = 128;
constexpr std::int64_t fewest_tile_elements = 4;
constexpr std::int64_t most_tile_elements = 16;

class LoopPlanner {
 public:
  LoopPlanner(const ir::Statement& statement, const backend::Hardware& hardware)
      : statement_(statement), plan_(start_plan(statement.domain, statement.operands, hardware)) {
    spec_.word_count = statement.words.size();
    spec_.stages = {{statement.body}};
  }

  GridPlan plan(int max_lanes) && {
    if (!is_parallel(statement_.domain)) {
      plan_sequential(max_lanes);
    } else if (const std::optional<std::size_t> rows = crossing_dimension()) {
      plan_transposed(*rows, max_lanes);
    } else {
      plan_flat(max_lanes);
    }
    return std::move(plan_);
  }

 private:
  std::size_t inner() const { return plan_.sizes.size() - 1; }
  std::size_t body_size() const { return ir::code_size(statement_.body); }

  int unroll_for(int lanes, int most, std::int64_t in_flight) const {
    std::int64_t loaded = 1;
    for (const Access& access : statement_.reads()) {
      if (access.memory()) loaded = std::max(loaded, itemsize(access.dtype()) * lanes);
    }
    const auto affordable = static_cast<std::int64_t>(unrolled_size / body_size() / lanes);
    return power_of_two_up_to(std::min({in_flight / loaded, affordable, std::int64_t{most}}));
  }

  int lanes_up_to(int max_lanes) const {
    if (plan_.operands.front().strides.back() != 1) return 1;
    return aligned_lanes(plan_, inner(),
                         std::min<std::int64_t>(max_lanes, vector_size / body_size()));
  }

  void plan_flat(int max_lanes) {
    spec_.lanes = lanes_up_to(max_lanes);
    spec_.unroll = unroll_for(spec_.lanes, 4, bytes_in_flight);
    if (spec_.lanes > 1) set_stride_kinds(plan_);
    std::vector<ItemAxis> axes = outer_axes(plan_, inner());
    axes.push_back({inner(), plan_.sizes.back() / spec_.lanes, spec_.lanes});
    finish_plan(plan_, axes, plan_.sizes.back() % spec_.lanes, inner());
  }

  /// The dimension along which an input's memory runs, if that is not the output's.
  std::optional<std::size_t> fastest_across(std::size_t operand) const {
    const Access& access = plan_.operands[operand];
    if (operand < statement_.write_count || !access.memory() || access.indexed()) return {};
    const auto step = [&](std::size_t d) { return std::abs(access.strides[d]); };
    std::size_t fastest = inner();
    for (std::size_t d = 0; d < inner(); ++d) {
      if (step(d) != 0 && step(d) < step(fastest)) fastest = d;
    }
    return fastest != inner() ? std::optional(fastest) : std::nullopt;
  }

  /// Of those dimensions, the one that most bytes run along, unless its tiles would be nearly
  /// empty.
  std::optional<std::size_t> crossing_dimension() const {
    Dims bytes(plan_.sizes.size(), 0);
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const std::optional<std::size_t> dim = fastest_across(k);
      if (dim && plan_.sizes[*dim] * plan_.sizes.back() >= spec_.threads) {
        bytes[*dim] += itemsize(plan_.operands[k].dtype());
      }
    }
    const auto most = std::ranges::max_element(bytes);
    return *most > 0 ? std::optional<std::size_t>(most - bytes.begin()) : std::nullopt;
  }

  /// Grows the shorter side first, and neither beyond the domain until both have reached it.
  GridSpec::Tile tile_of(std::int64_t area, std::int64_t rows) const {
    const std::int64_t columns = plan_.sizes.back();
    int high = 2;
    int wide = 2;
    while (std::int64_t{high} * wide < area && (high < rows || wide < columns)) {
      (wide < columns && (wide <= high || high >= rows) ? wide : high) *= 2;
    }
    return {high, wide};
  }

  /// Stages the operands that run along `row_dim`, and says whether there was room for all.
  bool try_stage(std::size_t row_dim) {
    std::int64_t room = shared_bytes;
    bool fits = true;
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      if (fastest_across(k) != row_dim) continue;
      const std::int64_t bytes = spec_.tile.bytes(plan_.operands[k].dtype());
      spec_.operands[k].staged = bytes <= room;
      fits &= bytes <= room;
      if (bytes <= room) room -= bytes;
    }
    return fits;
  }

  void plan_transposed(std::size_t row_dim, int max_lanes) {
    spec_.kind = GridSpec::Kind::transposed;
    std::int64_t loaded = 0;
    for (const Access& access : statement_.reads()) loaded += access.memory() ? access.unit() : 0;
    std::int64_t each =
        std::clamp<std::int64_t>(power_of_two_up_to(std::min<std::int64_t>(
                                     tile_bytes_in_flight / loaded, vector_size / body_size())),
                                 fewest_tile_elements, most_tile_elements);
    for (;; each /= 2) {
      spec_.tile = tile_of(each * spec_.threads, plan_.sizes[row_dim]);
      if (try_stage(row_dim) || each == fewest_tile_elements) break;
    }
    each = spec_.tile.rows * spec_.tile.columns / spec_.threads;
    const auto limit = static_cast<int>(std::min<std::int64_t>(each, max_lanes));
    spec_.lanes = lanes_up_to(std::min(limit, spec_.tile.columns));
    spec_.unroll = static_cast<int>(each / spec_.lanes);
    set_stride_kinds(plan_);
    spec_.tile.lanes = aligned_lanes(plan_, row_dim, std::min(limit, spec_.tile.rows));
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      if (spec_.operands[k].staged && plan_.operands[k].strides[row_dim] != 1) spec_.tile.lanes = 1;
    }
    std::vector<ItemAxis> axes = outer_axes(plan_, row_dim);
    for (const auto& [dim, side] :
         {std::pair(row_dim, spec_.tile.rows), std::pair(inner(), spec_.tile.columns)}) {
      axes.push_back({dim, core::ceil_div(plan_.sizes[dim], side), side});
    }
    finish_plan(plan_, axes, plan_.sizes.back(), row_dim);
  }

  /// The ordered dimension becomes the rows, and the last parallel one the columns.
  void plan_sequential(int max_lanes) {
    spec_.kind = GridSpec::Kind::sequential;
    spec_.threads = sequential_block;
    const std::size_t rows = inner() - 1;
    std::swap(plan_.sizes[rows], plan_.sizes.back());
    for (Access& access : plan_.operands) std::swap(access.strides[rows], access.strides.back());
    if (const auto* const order = std::get_if<ir::Reduced>(&statement_.domain.innermost)) {
      spec_.stages[0].batch = order->batch;
      spec_.lanes = is_strided(plan_) ? 1 : lanes_up_to(max_lanes);
      spec_.unroll =
          unroll_for(spec_.lanes, order->batch > 1 ? order->batch : 8, walk_bytes_in_flight);
      if (spec_.lanes > 1) set_stride_kinds(plan_);
    }
    std::vector<ItemAxis> axes = outer_axes(plan_, rows);
    axes.push_back({inner(), plan_.sizes.back() / spec_.lanes, spec_.lanes});
    finish_plan(plan_, axes, plan_.sizes.back(), rows);
  }

  const ir::Statement& statement_;
  GridPlan plan_;
  GridSpec& spec_ = plan_.spec;
};

}  // namespace

GridPlan plan_loop(const ir::Statement& statement, const backend::Hardware& hardware,
                   int max_lanes) {
  return LoopPlanner(statement, hardware).plan(max_lanes);
}

}  // namespace ridgeline::cuda
