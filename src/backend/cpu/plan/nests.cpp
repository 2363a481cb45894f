#include "backend/cpu/plan/nests.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <ranges>
#include <utility>

#include "backend/cpu/plan/tiles.h"
#include "backend/cpu/plan/unroll.h"
#include "ir/queries.h"

namespace ridgeline::cpu {
namespace {

namespace inst = ir::inst;

/// A tile of up to this many elements goes one element at a time if its rows are short. Narrower
/// vectors would be faster, but by too little to be worth compiling another function.
constexpr std::int64_t few_elements = 64;
/// Below this many, a call of generated code takes longer to start than to run.
constexpr std::int64_t elements_per_call = 256;

/// This many rows in a tile repay a function that is compiled for their length.
constexpr std::int64_t many_rows = 16;

/// A call on this many elements repays a function that takes half as long again to compile.
constexpr std::int64_t many_elements = 1 << 18;

/// A row of more vectors than this keeps its loop over the columns.
constexpr int most_row_vectors = 4;

/// A body with this much code leaves out its copy for rows that are shorter than a vector, if it
/// has none. It compiles in half the time, but such rows would need another function.
constexpr std::size_t long_code = 24;

/// The greatest power of two that exceeds neither argument.
int power_of_two_within(std::int64_t count, int most) {
  return static_cast<int>(std::bit_floor(std::min<std::uint64_t>(count, most)));
}

/// One loop of a nest while it is being arranged.
struct Level {
  Nest::Loop loop{};
  std::int64_t least_trips = 1;  ///< in any tile
  bool whole = true;             ///< every tile has the same trip count
  Dims strides;                  ///< in elements, one for each operand
};
using Levels = boost::container::small_vector<Level, 4>;

/// The loop over one axis of a tile.
Level level_for(std::int64_t d, std::span<const TileOperand> operands, std::span<const Axis> axes) {
  const Axis& axis = axes[d];
  const std::int64_t last = axis.extent(axis.count - 1);
  Level level{{static_cast<std::int32_t>(d)}, std::min(axis.tile, last), last == axis.tile, {}};
  for (const TileOperand& operand : operands) level.strides.push_back(operand.strides[d]);
  return level;
}

/// The loops over one tile along the axes of `order`, outermost first, merged where possible.
Levels make_levels(std::span<const TileOperand> operands, std::span<const Axis> axes, Ints order) {
  Levels levels;
  for (const std::int64_t d : order | std::views::reverse) {
    const Level level = level_for(d, operands, axes);
    if ((level.whole && level.least_trips == 1) || operands.front().strides[d] == 0) continue;

    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * levels.back().least_trips;
    };
    if (!levels.empty() && levels.back().whole &&
        std::ranges::equal(level.strides, levels.back().strides, continues)) {
      Level& inner = levels.back();
      inner.loop = {level.loop.axis, inner.least_trips};
      inner.least_trips *= level.least_trips;
      inner.whole = level.whole;
    } else {
      levels.push_back(level);
    }
  }
  // A function always has two loops. A lone element counts as dense, and shares that function.
  if (levels.empty()) levels.push_back({.strides = Dims(operands.size(), 1)});
  if (levels.size() == 1) levels.push_back({.strides = Dims(operands.size(), 0)});
  std::ranges::reverse(levels);
  return levels;
}

/// Moves a level so that `back` levels come after it.
void move_inwards(Levels& levels, const Levels::iterator& level, std::ptrdiff_t back) {
  std::rotate(level, level + 1, levels.end() - back);
}

StrideKind stride_kind_of(std::int64_t stride, const TileOperand& operand, bool written,
                          const Hardware& hardware) {
  if (stride == 1) return StrideKind::unit;
  if (stride == 0) return StrideKind::fixed;
  if (operand.is_counted) return StrideKind::any;
  if (stride == -1) return StrideKind::reversed;
  // A store with gaps needs a mask, and only AVX-512 has masks for every size of element.
  if (written && (stride < 0 || hardware.vector_bytes < cache_line_bytes)) return StrideKind::any;
  // Picking elements out of whole vectors pays only while each vector holds four or more.
  if (std::abs(stride) > longest_shuffled_step &&
      4 * std::abs(stride) * itemsize(operand.dtype) > hardware.vector_bytes)
    return StrideKind::any;
  return static_cast<StrideKind>(std::ranges::find(strides_in_elements, stride) -
                                 strides_in_elements.begin());
}

Walk make_walk(std::span<const TileOperand> operands, const Levels& levels) {
  Walk walk;
  walk.loops.reserve(levels.size());
  walk.places.reserve(operands.size());
  walk.strides.resize(operands.size());
  for (const Level& level : levels) walk.loops.push_back(level.loop);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    walk.places.push_back(operands[k].place);
    const std::int64_t unit = operands[k].is_counted ? 1 : itemsize(operands[k].dtype);
    for (const Level& level : levels) walk.strides[k].push_back(level.strides[k] * unit);
  }
  return walk;
}

Nest make_nest(CodeSpec code, std::span<const TileOperand> operands, const Levels& levels,
               const Hardware& hardware) {
  Nest nest{make_walk(operands, levels), std::move(code)};
  const auto written =
      static_cast<std::size_t>(std::ranges::count_if(nest.code.body, ir::is_write));
  nest.code.operands.reserve(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const TileOperand& operand = operands[k];
    if (operand.indexed) {
      nest.indexed.resize(2 * operands.size());
      nest.indexed[2 * k] = operand.indexed->size;
      nest.indexed[2 * k + 1] = operand.indexed->stride * itemsize(operand.dtype);
      nest.code.prefetches_indexed |=
          operand.indexed->size * std::abs(nest.indexed[2 * k + 1]) > hardware.l2_bytes;
    }
    nest.code.operands.push_back(
        {operand.dtype, stride_kind_of(levels.back().strides[k], operand, k < written, hardware)});
  }
  return nest;
}

/// If every element is moved by itself, as along a grid's side, vectors pay only for much
/// arithmetic. Filling their lanes also takes several times as long to compile.
bool is_better_in_scalars(const ir::Body& body, std::span<const CodeSpec::Operand> operands) {
  constexpr int cost_of_a_move = 3;
  const auto moved = std::ranges::count(operands, StrideKind::any, &CodeSpec::Operand::stride_kind);
  const auto fixed =
      std::ranges::count(operands, StrideKind::fixed, &CodeSpec::Operand::stride_kind);
  return moved + fixed == std::ssize(operands) && ir::cost(body) <= cost_of_a_move * moved;
}

Nest vectorise(ir::Body body, std::span<const TileOperand> operands, Levels levels,
               const Hardware& hardware) {
  // Each call of the function has a fixed cost, so if its two loops are short, the longest of the
  // other loops becomes its outer one.
  const auto longest = std::max_element(
      levels.rbegin() + 1, levels.rend(),
      [](const Level& a, const Level& b) { return a.least_trips < b.least_trips; });
  const std::int64_t columns = levels.back().least_trips;
  if (levels[levels.size() - 2].least_trips * columns < elements_per_call) {
    move_inwards(levels, longest.base() - 1, 1);
  }
  std::int64_t elements = 1;
  for (const Level& level : levels) elements *= level.least_trips;

  // What is the same along a row is hoisted, and computed in one lane.
  const ir::Body varying =
      varying_part(body, [&](auto k) { return levels.back().strides[k] != 0; });
  const int lanes = full_lanes(varying, hardware);
  Nest nest = make_nest({.lanes = lanes, .body = std::move(body)}, operands, levels, hardware);
  if (is_better_in_scalars(varying, nest.code.operands)) {
    nest.code.lanes = 1;
  } else if (columns < lanes && elements > few_elements) {
    nest.code.lanes = power_of_two_within(columns, lanes);
  } else {
    nest.code.unroll = unroll_for(nest.code.body, nest.code.operands);
  }
  // Many short rows would spend as long in loops over their columns as in the body.
  const std::int64_t vectors = core::ceil_div(columns, nest.code.lanes);
  const int most_vectors = std::clamp(
      nest.code.unroll, ir::code_size(nest.code.body) <= large_body ? 2 : 1, most_row_vectors);
  if (levels.back().whole && nest.code.lanes > 1 && columns >= nest.code.lanes &&
      vectors <= most_vectors && elements >= many_rows * columns) {
    nest.code.row_vectors = static_cast<int>(vectors);
    nest.code.unroll = 1;
  }
  return nest;
}

/// Whether rows read no memory but what they copy or gather, and repay a call of the C library.
/// Setting rows of 4 KB took 1.2 times as long as vector stores, and rows of 200 KB took 0.7 times.
bool suits_whole_rows(const ir::Body& body, std::span<const TileOperand> operands,
                      const Level& columns) {
  constexpr std::int64_t least_gathered_bytes = 8 << 10;
  constexpr std::int64_t least_bytes = 16 << 10;
  const bool copies = body.size() == 2 && body.front().as<ir::inst::Load>() != nullptr;
  bool gathers = false;
  for (std::size_t k = 1; k < operands.size(); ++k) {
    if (copies || operands[k].is_counted || columns.strides[k] == 0) continue;
    if (!operands[k].indexed) return false;
    gathers = true;
  }
  return columns.least_trips * itemsize(operands[0].dtype) >=
         (gathers ? least_gathered_bytes : least_bytes);
}

/// Makes a copy's dense rows of 2, 4 or 8 bytes its elements, which shuffles can then move. Returns
/// the size of an element.
std::int64_t absorb_short_rows(Levels& levels, std::int64_t item) {
  const Level& row = levels.back();
  const std::int64_t columns = row.least_trips;
  const auto moves_by_rows = [&](const Level& it) {
    return it.strides[0] % columns == 0 && it.strides[1] % columns == 0;
  };
  if (levels.size() < 3 || !row.whole || row.strides != Dims{1, 1} || columns * item > 8 ||
      !std::has_single_bit(static_cast<std::uint64_t>(columns)) ||
      !std::all_of(levels.begin(), levels.end() - 1, moves_by_rows))
    return item;
  levels.pop_back();
  for (Level& level : levels) {
    for (std::int64_t& stride : level.strides) stride /= columns;
  }
  return columns * item;
}

}  // namespace

std::vector<TileOperand> tile_operands(const ir::Accesses& operands) {
  std::vector<TileOperand> all;
  all.reserve(operands.size());
  for (const ir::Access& it : operands) {
    all.push_back({{all.size()}, it.dtype(), !it.memory(), it.strides});
    if (it.indexed()) all.back().indexed = *it.indexed();
  }
  return all;
}

int full_lanes(std::span<const ir::Instruction> body, const Hardware& hardware) {
  std::int64_t widest = 1;
  for (const ir::Instruction& instruction : body) {
    // A run-time number widens no vector by itself: whatever computes with it has its dtype, and a
    // 64-bit seed only feeds the key schedule, outside the loops.
    // Nor does a count, which is mostly compared.
    if (instruction.as<inst::Number>() || instruction.as<inst::Count>() ||
        instruction.as<inst::Prefetch>())
      continue;
    widest = std::max(widest, itemsize(instruction.dtype));
  }
  return static_cast<int>(hardware.vector_bytes / widest);
}

bool can_pack(std::int64_t columns, std::int64_t row_stride, std::int64_t column_stride) {
  constexpr std::int64_t farthest_rows = 16;  // Beyond this, most of each load is thrown away.
  return std::abs(column_stride) <= longest_shuffled_step &&
         std::abs(row_stride) <= std::min(farthest_rows, longest_shuffled_step * columns);
}

Dims axes_by_stride(const TileOperand& operand) {
  Dims order(operand.strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater<>(),
                    [&](std::int64_t d) { return std::pair(std::abs(operand.strides[d]), -d); });
  return order;
}

Nest pointwise_nest(ir::Body body, std::span<const TileOperand> operands,
                    std::span<const Axis> axes, const Hardware& hardware) {
  Levels levels = make_levels(operands, axes, axes_by_stride(operands[0]));
  const bool whole_rows = suits_whole_rows(body, operands, levels.back());
  const std::int64_t columns = levels.back().least_trips;
  Nest nest = vectorise(std::move(body), operands, std::move(levels), hardware);
  CodeSpec& code = nest.code;
  code.whole_rows = whole_rows;
  code.has_narrow_rows = columns < code.lanes || ir::code_size(code.body) < long_code;
  if (element_count(axes) >= many_elements && code.lanes > 1 && code.row_vectors == 0) {
    // A row must spend most of its length in the main loop.
    constexpr std::int64_t fewest_iterations = 4;
    const int unroll = unroll_for_much_work(code.body, code.operands);
    if (unroll > code.unroll && columns >= fewest_iterations * unroll * code.lanes) {
      code.unroll = unroll;
      code.has_narrow_rows = false;
    }
  }
  return nest;
}

Nest scatter_nest(const ir::Statement& statement, std::span<const TileOperand> operands,
                  std::span<const Axis> axes, Ints order, const Hardware& hardware) {
  Levels levels;
  for (const std::int64_t d : order) levels.push_back(level_for(d, operands, axes));
  Nest nest = vectorise(statement.body, operands, std::move(levels), hardware);
  nest.code.idempotent = false;
  return nest;
}

Nest reduction_nest(const ir::Statement& statement, std::span<const TileOperand> operands,
                    std::span<const Axis> axes, const Hardware& hardware) {
  Levels levels;
  for (std::int64_t d = 0; d < std::ssize(axes); ++d)
    levels.push_back(level_for(d, operands, axes));
  // The partial results may be wider than the values, and then take two registers for a vector.
  const int lanes = full_lanes(statement.values(), hardware);
  const int batch =
      is_scan(statement) ? 1 : std::get<ir::Reduced>(statement.domain.innermost).batch;
  if (const int partials = *independent_run(statement.domain); partials > 1) {
    Nest nest =
        make_nest({.kind = nest::ReduceRows{batch}, .lanes = partials, .body = statement.body},
                  operands, levels, hardware);
    const int unrolled = lanes * unroll_for(statement.body, nest.code.operands);
    if (levels.back().least_trips >= std::int64_t{2} * unrolled)
      nest.code.unroll = std::max(1, unrolled / partials);
    if (batch > 1) nest.code.unroll = std::min(nest.code.unroll, batch);
    return nest;
  }
  // One partial result leaves nothing to vectorise within a reduction, so vectors go across
  // several.
  move_inwards(levels, levels.end() - 2, 0);
  const std::int64_t columns = levels.back().least_trips;
  const int fitting = power_of_two_within(columns, lanes);
  Nest nest =
      make_nest({.kind = nest::ReduceColumns{batch}, .lanes = fitting, .body = statement.body},
                operands, levels, hardware);
  if (is_scan(statement)) {
    nest.code.kind = nest::ScanColumns{};
    nest.code.idempotent = is_idempotent(statement);
  }
  if (columns >= std::int64_t{4} * lanes)
    nest.code.unroll = unroll_for(statement.body, nest.code.operands);
  return nest;
}

Walk walk_over(std::span<const TileOperand> operands, std::span<const Axis> axes) {
  return make_walk(operands, make_levels(operands, axes, axes_by_stride(operands[0])));
}

Nest drain_nest(const TileOperand& to, const TileOperand& from, std::span<const Axis> axes) {
  const CodeSpec::Operand bytes{DType::int8, StrideKind::unit};
  const std::array operands{to, from};
  return {make_walk(operands, make_levels(operands, axes, axes_by_stride(from))),
          {.kind = nest::Drain{},
           .lanes = cache_line_bytes,
           .streaming = true,
           .operands = {bytes, bytes}}};
}

Nest copy_nest(const TileOperand& to, const TileOperand& from, std::span<const Axis> axes,
               const Hardware& hardware) {
  std::array operands{to, from};
  Levels levels = make_levels(operands, axes, axes_by_stride(operands[0]));
  // Copies need only the element's size, so all dtypes of one size share their code.
  const DType bits =
      detail::integer_dtype(absorb_short_rows(levels, itemsize(to.dtype)), /*is_signed=*/true);
  for (TileOperand& operand : operands) operand.dtype = bits;
  const auto lanes = static_cast<int>(hardware.vector_bytes / itemsize(bits));
  const auto square = static_cast<int>(shuffle_bytes / itemsize(bits));
  const Level inner = levels.back();
  const Level& next = levels[levels.size() - 2];
  const std::int64_t columns = inner.least_trips;
  const bool broadcast = inner.strides[1] == 0;

  // Interleaving n sources takes about n * n shuffles, and broadcasting one takes n.
  const bool few_shuffles =
      broadcast ? columns < std::int64_t{2} * lanes : columns < 8 && columns % square != 0;
  if (few_shuffles && inner.strides[0] == 1 && inner.whole && next.strides[0] == columns &&
      next.strides[1] == 1 && next.least_trips >= lanes) {
    Nest nest = make_nest({.kind = nest::Interleave{static_cast<int>(columns)}, .lanes = lanes},
                          operands, levels, hardware);
    nest.code.operands[1].stride_kind = broadcast ? StrideKind::fixed : StrideKind::any;
    return nest;
  }

  const std::int64_t row_stride = next.strides[1];
  const std::int64_t column_stride = inner.strides[1];
  if (inner.strides[0] == 1 && inner.whole && next.strides[0] == columns && columns < lanes &&
      next.least_trips >= lanes && can_pack(columns, row_stride, column_stride)) {
    return make_nest({.kind = nest::Pack{static_cast<int>(columns), static_cast<int>(row_stride),
                                         static_cast<int>(column_stride)},
                      .lanes = lanes},
                     operands, levels, hardware);
  }

  const auto dense_in_source = std::ranges::find_if(levels, [&](const Level& it) {
    return it.strides[1] == 1 && it.least_trips >= least_square(bits);
  });
  if (inner.strides[0] == 1 && !broadcast && columns >= least_square(bits) &&
      dense_in_source < levels.end() - 1) {
    const int side = power_of_two_within(std::min(columns, dense_in_source->least_trips), square);
    // Loading whole vectors leaves no cache line to come back to, which a stride of a power of two
    // would have evicted by then.
    const int rows =
        side < square ? side : power_of_two_within(dense_in_source->least_trips, lanes);
    move_inwards(levels, dense_in_source, 1);
    Nest nest = make_nest(
        {.kind = nest::Transpose{side, rows}, .lanes = power_of_two_within(columns, lanes)},
        operands, levels, hardware);
    nest.code.operands[1].stride_kind = StrideKind::any;
    return nest;
  }

  // Elements that must be fetched one by one go faster along a long loop than along a short one.
  if (columns < lanes && std::abs(inner.strides[1]) > 1) {
    move_inwards(levels, std::ranges::max_element(levels, {}, &Level::least_trips), 0);
  }
  return vectorise({{inst::Load{1}, bits}, {inst::Store{0}, bits, {0}}}, operands,
                   std::move(levels), hardware);
}

std::optional<Nest> unstaged_copy_nest(const TileOperand& to, const TileOperand& from,
                                       std::span<const Axis> axes, const Hardware& hardware) {
  Nest nest = copy_nest(to, from, axes, hardware);
  if (std::holds_alternative<nest::Pointwise>(nest.code.kind)) return std::nullopt;
  auto* const transpose = std::get_if<nest::Transpose>(&nest.code.kind);
  if (transpose == nullptr) return nest;
  // What is broadcast is better transposed once, and then reused.
  if (std::ranges::count(from.strides, 0) > 0) return std::nullopt;

  constexpr std::int64_t ways = 8;  // The fewest of any first-level cache.
  // Stores that are further apart than this do not wait for each other.
  constexpr int stores_under_way = 32;
  if (rows_in_one_set(std::min(transpose->rows, stores_under_way), nest.strides[0].end()[-2]) >
      ways)
    return std::nullopt;

  // Each column is a row of the source. Few of them fit the cache at any stride.
  constexpr std::int64_t few_columns = 16;
  constexpr std::int64_t columns_of_a_tile = 64;
  const std::int64_t columns = std::min(axes.back().size, columns_of_a_tile);
  if (columns > few_columns && rows_in_one_set(columns, nest.strides[1].back()) > ways) {
    // A vector that takes part of a line would come back to find the rest evicted.
    if (hardware.vector_bytes < cache_line_bytes) return std::nullopt;
    transpose->order = nest::Transpose::Order::diagonals;
  }
  return nest;
}

}  // namespace ridgeline::cpu
