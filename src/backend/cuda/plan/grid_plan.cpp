#include "backend/cuda/plan/grid_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "core/fail.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cuda {

using ir::Access;

namespace {

/// A CUDA kernel may have 4 KiB of parameters.
constexpr std::size_t most_parameters = 512;
/// Under the 48 KiB of static shared memory that a thread block may have.
constexpr std::int64_t shared_bytes = 40 << 10;
/// Each thread must have this many bytes of loads under way, to hide the latency of memory.
constexpr std::int64_t bytes_in_flight = 32;
/// Unrolling and vectors copy the body. These bound the total ir::code_size of the copies, which
/// costs registers and compile time.
constexpr std::size_t unrolled_size = 256;
constexpr std::size_t vector_size = 1024;

int power_of_two_up_to(std::int64_t limit) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(limit, 1)));
}

class GridPlanner {
 public:
  GridPlanner(const ir::Statement& statement, const backend::Hardware& hardware)
      : statement_(statement),
        hardware_(hardware),
        plan_{.spec = {.word_count = statement.words.size(),
                       .body = statement.body,
                       .partials = independent_run(statement.domain).value_or(1)},
              .operands = statement.operands} {
    ir::Domain domain = statement.domain;
    passes::simplify(domain, plan_.operands);
    plan_.sizes = domain.sizes;
    if (parallel_rank(domain) == 0) {
      plan_.sizes.insert(plan_.sizes.begin(), 1);
      for (Access& access : plan_.operands) access.strides.insert(access.strides.begin(), 1);
    }
    for (const Access& access : plan_.operands)
      spec_.operands.push_back({.dtype = access.dtype(), .indexed = access.indexed() != nullptr});
    spec_.wide = needs_wide_indices();
  }

  GridPlan plan(int max_lanes) && {
    if (!is_parallel(statement_.domain)) {
      plan_sequential();
    } else if (const std::optional<std::size_t> rows = crossing_dimension()) {
      plan_transposed(*rows);
    } else {
      plan_flat(max_lanes);
    }
    return std::move(plan_);
  }

 private:
  /// A dimension of the items: `size` steps of `step` along one of the domain's.
  struct Outer {
    std::size_t dim;
    std::int64_t size;
    std::int64_t step = 1;
  };

  std::size_t inner() const { return plan_.sizes.size() - 1; }
  std::size_t body_size() const { return ir::code_size(statement_.body); }

  bool needs_wide_indices() const {
    const auto reaches_far = [&](const Access& access) {
      const core::Extent reach = core::extent(plan_.sizes, access.strides);
      return std::max(-reach.begin, reach.end) > hardware_.narrow_elements;
    };
    return core::numel(plan_.sizes) > hardware_.narrow_elements ||
           std::ranges::any_of(plan_.operands, reaches_far);
  }

  /// Every dimension but the inner one and `skipped`.
  std::vector<Outer> outer_dimensions(std::size_t skipped) const {
    std::vector<Outer> outer;
    for (std::size_t d = 0; d < inner(); ++d) {
      if (d != skipped) outer.push_back({d, plan_.sizes[d]});
    }
    return outer;
  }

  int unroll_for(int lanes, int most) const {
    std::int64_t loaded = 1;
    for (const Access& access : statement_.reads()) {
      if (access.memory()) loaded = std::max(loaded, itemsize(access.dtype()) * lanes);
    }
    const auto affordable = static_cast<std::int64_t>(unrolled_size / body_size() / lanes);
    return power_of_two_up_to(std::min({bytes_in_flight / loaded, affordable, std::int64_t{most}}));
  }

  int lanes_up_to(int max_lanes) const {
    if (plan_.operands.front().strides.back() != 1) return 1;
    std::int64_t lanes = std::min<std::int64_t>(max_lanes, vector_size / body_size());
    for (const Access& access : plan_.operands) {
      if (!access.memory() || access.strides.back() != 1) continue;
      lanes = std::min(lanes, widest_access_bytes / itemsize(access.dtype()));
      // Each row must start on a whole vector.
      for (std::size_t d = 0; d < inner(); ++d) {
        const std::int64_t bits = access.strides[d] | plan_.sizes.back();
        lanes = std::min(lanes, bits & -bits);
      }
    }
    return power_of_two_up_to(lanes);
  }

  void plan_flat(int max_lanes) {
    spec_.lanes = lanes_up_to(max_lanes);
    spec_.unroll = unroll_for(spec_.lanes, 4);
    for (std::size_t k = 0; k < plan_.operands.size() && spec_.lanes > 1; ++k) {
      const std::int64_t stride = plan_.operands[k].strides.back();
      if (spec_.operands[k].indexed) continue;
      if (stride == 1) spec_.operands[k].stride_kind = StrideKind::unit;
      if (stride == 0) spec_.operands[k].stride_kind = StrideKind::fixed;
    }
    std::vector<Outer> outer = outer_dimensions(inner());
    outer.push_back({inner(), plan_.sizes.back() / spec_.lanes, spec_.lanes});
    finish(outer, plan_.sizes.back() % spec_.lanes, inner());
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
      if (dim && plan_.sizes[*dim] * plan_.sizes.back() >= threads_per_block) {
        bytes[*dim] += itemsize(plan_.operands[k].dtype());
      }
    }
    const auto most = std::ranges::max_element(bytes);
    return *most > 0 ? std::optional<std::size_t>(most - bytes.begin()) : std::nullopt;
  }

  /// Grows the shorter side first, and neither beyond the domain until both have reached it.
  void choose_tile(std::int64_t rows, std::int64_t columns) {
    constexpr int most_elements = 8 * threads_per_block;
    int& high = spec_.tile_rows = 2;
    int& wide = spec_.tile_columns = 2;
    while (high * wide < most_elements && (high < rows || wide < columns)) {
      (wide < columns && (wide <= high || high >= rows) ? wide : high) *= 2;
    }
  }

  void plan_transposed(std::size_t row_dim) {
    spec_.kind = GridSpec::Kind::transposed;
    choose_tile(plan_.sizes[row_dim], plan_.sizes.back());
    std::int64_t room = shared_bytes;
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const DType dtype = plan_.operands[k].dtype();
      const std::int64_t bytes = itemsize(dtype) * spec_.staging_pitch(dtype) * spec_.tile_columns;
      spec_.operands[k].staged = fastest_across(k) == row_dim && bytes <= room;
      if (spec_.operands[k].staged) room -= bytes;
    }
    spec_.unroll = unroll_for(1, spec_.tile_rows * spec_.tile_columns / threads_per_block);
    std::vector<Outer> outer = outer_dimensions(row_dim);
    for (const auto& [dim, side] :
         {std::pair(row_dim, spec_.tile_rows), std::pair(inner(), spec_.tile_columns)}) {
      outer.push_back({dim, core::ceil_div(plan_.sizes[dim], side), side});
    }
    finish(outer, plan_.sizes.back(), row_dim);
  }

  void plan_sequential() {
    const bool reduces = is_reduction(statement_);
    spec_.kind = reduces ? GridSpec::Kind::reduced : GridSpec::Kind::ordered;
    if (reduces) spec_.unroll = unroll_for(1, 8);
    finish(outer_dimensions(inner()), plan_.sizes.back(), inner());
  }

  void finish(const std::vector<Outer>& outer, std::int64_t columns, std::size_t row_dim) {
    spec_.rank = static_cast<int>(outer.size());
    const GridParameters at(spec_);
    if (at.count() > most_parameters) {
      fail<ValueError>(
          "{} tensors whose {} dimensions do not merge are too many for one GPU kernel; make some "
          "contiguous",
          plan_.operands.size(), plan_.sizes.size());
    }
    std::vector<std::uint64_t>& words = plan_.parameters;
    words.resize(at.count());
    std::int64_t items = outer.front().size;
    for (std::size_t d = 1; d < outer.size(); ++d) {
      const Divisor divisor = make_divisor(outer[d].size, spec_.wide ? 64 : 32);
      words[at.divisor(d)] = outer[d].size;
      words[at.divisor(d) + 1] = divisor.multiplier;
      words[at.divisor(d) + 2] = divisor.shift;
      items *= outer[d].size;
    }
    words[at.items()] = items;
    words[at.columns()] = columns;
    words[at.rows()] = plan_.sizes[row_dim];
    for (std::size_t k = 0; k < plan_.operands.size(); ++k) {
      const Dims& strides = plan_.operands[k].strides;
      for (std::size_t d = 0; d < outer.size(); ++d) {
        words[at.stride(k, d)] = strides[outer[d].dim] * static_cast<std::uint64_t>(outer[d].step);
      }
      words[at.stride(k, outer.size())] = strides.back();
      words[at.stride(k, outer.size() + 1)] = strides[row_dim];
      if (const ir::Indexed* const indexed = plan_.operands[k].indexed()) {
        words[at.indexed(k)] = indexed->size;
        words[at.indexed(k) + 1] = indexed->stride;
      }
    }
    plan_.blocks = std::max<std::int64_t>(1, core::ceil_div(items, spec_.items_per_block()));
  }

  const ir::Statement& statement_;
  const backend::Hardware& hardware_;
  GridPlan plan_;
  GridSpec& spec_ = plan_.spec;
};

}  // namespace

// Granlund and Montgomery's method (1994).
Divisor make_divisor(std::uint64_t d, int bits) {
  __extension__ using Wide = unsigned __int128;
  const std::uint64_t shift = std::bit_width(d - 1);
  return {static_cast<std::uint64_t>((((Wide{1} << shift) - d) << bits) / d + 1), shift};
}

GridPlan plan_grid(const ir::Statement& statement, const backend::Hardware& hardware,
                   int max_lanes) {
  return GridPlanner(statement, hardware).plan(max_lanes);
}

}  // namespace ridgeline::cuda
