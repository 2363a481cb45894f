#include "backend/cpu/plan/nests.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <ranges>
#include <utility>

namespace ridgeline::cpu {
namespace {

using core::Dims;
using ir::Primitive;

/// Up to this many elements, whole vectors are not worth another variant of the code.
constexpr std::int64_t few_elements = 64;
/// Below this many, a call of generated code takes longer to start than to run.
constexpr std::int64_t elements_per_call = 256;

struct Level {
  Pass::Loop loop{};
  std::int64_t least_trips = 1;  ///< in any block
  bool whole = true;             ///< every block has the same trips
  Dims strides;                  ///< in elements, one for each view
};
using Levels = boost::container::small_vector<Level, 4>;

/// The loops over one block in the first view's order, outermost first, merged where possible.
Levels make_levels(std::span<const View> views, std::span<const Axis> axes) {
  Levels levels;
  const Dims order = axes_by_stride(views.front());
  for (const std::int64_t d : order | std::views::reverse) {
    const Axis& axis = axes[d];
    const std::int64_t last = axis.extent(axis.count - 1);
    if (std::max(axis.block, last) == 1 || views.front().strides[d] == 0) continue;
    Level level{{static_cast<std::int32_t>(d)}, std::min(axis.block, last), last == axis.block, {}};
    for (const View& view : views) level.strides.push_back(view.strides[d]);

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
  // A lone element counts as dense, and so needs no variant of its own.
  if (levels.empty()) levels.push_back({.strides = Dims(views.size(), 1)});
  if (levels.size() == 1) levels.push_back({.strides = Dims(views.size(), 0)});
  std::ranges::reverse(levels);
  return levels;
}

/// Moves a level so that `back` levels come after it.
void move_inwards(Levels& levels, const Levels::iterator& level, std::ptrdiff_t back) {
  std::rotate(level, level + 1, levels.end() - back);
}

/// Stores with gaps need masks, which only the widest vectors have for every size of element.
Stepping stepping_of(std::int64_t stride, const View& view, bool written,
                     const Hardware& hardware) {
  if (stride == 1) return Stepping::unit;
  if (stride == 0) return Stepping::fixed;
  if (view.counter) return Stepping::any;
  if (stride == -1) return Stepping::reversed;
  if (written && (stride < 0 || hardware.vector_bytes < cache_line_bytes)) return Stepping::any;
  // Whole vectors pay only while each holds a few of the elements.
  if (std::abs(stride) > 4 && 4 * std::abs(stride) * itemsize(view.dtype) > hardware.vector_bytes)
    return Stepping::any;
  return static_cast<Stepping>(std::ranges::find(backend::steps_in_elements, stride) -
                               backend::steps_in_elements.begin());
}

Pass make_pass(CodeSpec code, std::span<const View> views, const Levels& levels,
               const Hardware& hardware) {
  Pass pass{std::move(code), {}, {}};
  const auto is_store = [](const ir::Instruction& it) { return it.primitive == Primitive::store; };
  const auto written = static_cast<std::size_t>(std::ranges::count_if(pass.code.body, is_store));
  pass.loops.reserve(levels.size());
  pass.slots.reserve(views.size());
  pass.code.operands.reserve(views.size());
  for (const Level& level : levels) pass.loops.push_back(level.loop);
  for (std::size_t k = 0; k < views.size(); ++k) {
    const View& view = views[k];
    Pass::Slot slot{view.operand, view.stage_offset};
    for (const Level& level : levels) {
      slot.strides.push_back(level.strides[k] * (view.counter ? 1 : itemsize(view.dtype)));
    }
    pass.slots.push_back(slot);
    pass.code.operands.push_back(
        {view.dtype, stepping_of(levels.back().strides[k], view, k < written, hardware)});
  }
  return pass;
}

/// A small body is bound by the loop around it, and a large one by registers.
int unroll_for(const ir::Body& body, std::span<const CodeSpec::Operand> operands) {
  const auto is_gathered = [](const CodeSpec::Operand& it) {
    return it.stepping > Stepping::reversed;
  };
  if (std::ranges::any_of(operands, is_gathered)) return 1;
  // A round of Philox waits for the one before, so two sets of blocks must be under way at once.
  const auto is_draw = [](const ir::Instruction& it) { return it.primitive == Primitive::draw; };
  const std::size_t size = ir::code_size(body);
  if (size <= 24 && std::ranges::any_of(body, is_draw)) return 8;
  if (size <= 16) return 4;
  return size <= 64 ? 2 : 1;
}

/// Without what stays the same along a row, which the code computes once and in one lane.
ir::Body varying_part(const ir::Body& body, const Level& columns) {
  std::vector<bool> varies;
  ir::Body part;
  for (const ir::Instruction& instruction : body) {
    const auto inputs = std::span(instruction.inputs).first(info(instruction.primitive).inputs);
    varies.push_back(
        instruction.primitive == Primitive::store ||
        (instruction.reads_operand() && columns.strides[instruction.immediate] != 0) ||
        std::ranges::any_of(inputs, [&](std::int32_t input) { return varies[input]; }));
    if (varies.back()) part.push_back(instruction);
  }
  return part;
}

Pass rows_pass(ir::Body body, std::span<const View> views, Levels levels,
               const Hardware& hardware) {
  // The code runs two loops and a call starts it, so give it a long second loop.
  const auto longest = std::max_element(
      levels.rbegin() + 1, levels.rend(),
      [](const Level& a, const Level& b) { return a.least_trips < b.least_trips; });
  const std::int64_t columns = levels.back().least_trips;
  if (levels[levels.size() - 2].least_trips * columns < elements_per_call) {
    move_inwards(levels, longest.base() - 1, 1);
  }
  std::int64_t elements = 1;
  for (const Level& level : levels) elements *= level.least_trips;

  const int lanes = full_lanes(varying_part(body, levels.back()), hardware);
  Pass pass = make_pass({.lanes = lanes, .body = std::move(body)}, views, levels, hardware);
  if (columns < lanes && elements > few_elements) {
    pass.code.lanes = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(columns)));
  } else {
    pass.code.unroll = unroll_for(pass.code.body, pass.code.operands);
  }
  return pass;
}

/// Moves need only the element's size, so all dtypes of one size share their code.
View as_bits(View view) {
  constexpr std::array by_size = {DType::int8, DType::int16, DType::int32, DType::int64};
  view.dtype = by_size[std::countr_zero(static_cast<std::uint64_t>(itemsize(view.dtype)))];
  return view;
}

}  // namespace

std::vector<View> views_of(std::span<const ir::Access> operands) {
  std::vector<View> views;
  views.reserve(operands.size());
  for (const ir::Access& access : operands) {
    views.push_back(
        {static_cast<std::int32_t>(views.size()), 0, access.dtype, access.counter, access.strides});
  }
  return views;
}

int full_lanes(const ir::Body& body, const Hardware& hardware) {
  std::int64_t widest = 1;
  for (const ir::Instruction& instruction : body) {
    // Numbers are counted where they are used, and a seed never is.
    if (instruction.primitive == Primitive::number || instruction.primitive == Primitive::prefetch)
      continue;
    widest = std::max(widest, itemsize(instruction.dtype));
  }
  return static_cast<int>(hardware.vector_bytes / widest);
}

Dims axes_by_stride(const View& view) {
  Dims order(view.strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater<>(),
                    [&](std::int64_t d) { return std::pair(std::abs(view.strides[d]), -d); });
  return order;
}

Pass body_pass(ir::Body body, std::span<const View> views, std::span<const Axis> axes,
               const Hardware& hardware) {
  return rows_pass(std::move(body), views, make_levels(views, axes), hardware);
}

Pass reduce_pass(const Group& group, std::span<const View> views, std::span<const Axis> axes,
                 const Hardware& hardware) {
  Levels levels;
  for (std::int32_t d = 0; d < std::ssize(axes); ++d) {
    levels.push_back({{d}, std::min(axes[d].block, axes[d].extent(axes[d].count - 1)), true, {}});
    for (const View& view : views) levels.back().strides.push_back(view.strides[d]);
  }
  // The partial results may be wider than the values, and then take two registers for a vector.
  const ir::Body values(group.body.begin(),
                        group.body.end() - static_cast<std::ptrdiff_t>(group.write_count));
  const int ways = group.reduction.ways;
  if (ways == 1) move_inwards(levels, levels.end() - 2, 0);
  Pass pass = make_pass({.nest = CodeSpec::Nest::reduce,
                         .lanes = ways,
                         .body = group.body,
                         .reduction = group.reduction},
                        views, levels, hardware);
  if (ways > 1) {
    const int lanes = full_lanes(values, hardware) * unroll_for(group.body, pass.code.operands);
    if (levels.back().least_trips >= std::int64_t{2} * lanes)
      pass.code.unroll = std::max(1, lanes / ways);
    return pass;
  }
  const int lanes = full_lanes(values, hardware);
  const std::int64_t columns = levels.back().least_trips;
  pass.code.lanes = static_cast<int>(std::bit_floor(std::min<std::uint64_t>(columns, lanes)));
  if (columns >= std::int64_t{4} * lanes)
    pass.code.unroll = unroll_for(group.body, pass.code.operands);
  return pass;
}

Pass move_pass(const View& to, const View& from, std::span<const Axis> axes,
               const Hardware& hardware) {
  const std::array views{as_bits(to), as_bits(from)};
  const DType bits = views[0].dtype;
  const auto lanes = static_cast<int>(hardware.vector_bytes / itemsize(bits));
  const auto square = static_cast<int>(shuffle_bytes / itemsize(bits));
  Levels levels = make_levels(views, axes);
  const Level inner = levels.back();
  const Level& next = levels[levels.size() - 2];
  const std::int64_t columns = inner.least_trips;
  const bool broadcast = inner.strides[1] == 0;

  // Interleaving n sources takes about n * n shuffles, and spreading one takes n.
  const bool few_shuffles =
      broadcast ? columns < std::int64_t{2} * lanes : columns < 8 && columns % square != 0;
  if (few_shuffles && inner.strides[0] == 1 && inner.whole && next.strides[0] == columns &&
      next.strides[1] == 1 && next.least_trips >= lanes) {
    Pass pass = make_pass(
        {.nest = CodeSpec::Nest::interleave, .lanes = lanes, .columns = static_cast<int>(columns)},
        views, levels, hardware);
    pass.code.operands[1].stepping = broadcast ? Stepping::fixed : Stepping::any;
    return pass;
  }

  // Short rows that lie close together, or are all the same one, are picked out of whole vectors.
  constexpr std::int64_t farthest_rows = 16;
  const std::int64_t row_step = next.strides[1];
  const std::int64_t column_step = inner.strides[1];
  if (inner.strides[0] == 1 && inner.whole && next.strides[0] == columns && columns < lanes &&
      next.least_trips >= lanes && std::abs(column_step) <= 4 &&
      std::abs(row_step) <= std::min(farthest_rows, 4 * columns)) {
    return make_pass({.nest = CodeSpec::Nest::pack,
                      .lanes = lanes,
                      .columns = static_cast<int>(columns),
                      .row_step = static_cast<int>(row_step),
                      .column_step = static_cast<int>(column_step)},
                     views, levels, hardware);
  }

  const auto dense_in_source = std::ranges::find_if(levels, [&](const Level& it) {
    return it.strides[1] == 1 && it.least_trips >= least_square(bits);
  });
  if (inner.strides[0] == 1 && !broadcast && columns >= least_square(bits) &&
      dense_in_source < levels.end() - 1) {
    const auto fitting = [&](std::int64_t most) {
      return static_cast<int>(std::bit_floor(std::min<std::uint64_t>(columns, most)));
    };
    const int side = fitting(std::min<std::int64_t>(dense_in_source->least_trips, square));
    move_inwards(levels, dense_in_source, 1);
    Pass pass =
        make_pass({.nest = CodeSpec::Nest::transpose, .lanes = fitting(lanes), .columns = side},
                  views, levels, hardware);
    pass.code.operands[1].stepping = Stepping::any;
    return pass;
  }

  // Elements that must be fetched one by one go faster along a long loop than along a short one.
  if (columns < lanes && std::abs(inner.strides[1]) > 1) {
    move_inwards(levels, std::ranges::max_element(levels, {}, &Level::least_trips), 0);
  }
  return rows_pass({{Primitive::load, bits, {}, 1}, {Primitive::store, bits, {0}, 0}}, views,
                   std::move(levels), hardware);
}

}  // namespace ridgeline::cpu
