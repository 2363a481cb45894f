// Windows become extra dimensions of a view, whose indices are the *taps*. A small window is one
// statement with a read for each tap. A large one goes a dimension at a time, so that its cost
// follows the sum of its sides and not their product.

#include "ops/windows.h"

#include <algorithm>
#include <numeric>

#include "core/promotion.h"
#include "core/walk.h"
#include "ir/combiner.h"
#include "ops/indexed.h"
#include "ops/padding.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"
#include "ops/reshaping.h"

namespace ridgeline::ops {
namespace {

/// With more taps, a statement would have too many operands to fuse. One that is gathered has two.
constexpr std::int64_t most_read_taps = 16;
constexpr std::int64_t most_gathered_taps = 5;

/// A view of windows. Its last `tap_rank` dimensions are the taps.
struct Taps {
  TensorValue view;
  std::int64_t tap_rank;
  bool are_unrolled;

  Ints of_taps(const Dims& all) const { return std::span(all.data(), all.size()).last(tap_rank); }
  Ints tap_sizes() const { return of_taps(view.layout.sizes); }

  /// The same tap of every window. `offset` counts elements of the view's buffer.
  TensorValue at(std::int64_t offset) const {
    Layout layout = view.layout;
    layout.sizes.resize(layout.rank() - tap_rank);
    layout.strides.resize(layout.sizes.size());
    layout.offset += offset;
    return with_layout(view, std::move(layout));
  }

  /// Calls `visit(tap, dot(its index, weights))` for each tap, in row-major order.
  template <class Visit>
  void for_each(Ints weights, const Visit& visit) const {
    const std::array<Ints, 2> strides{of_taps(view.layout.strides), weights};
    core::walk(tap_sizes(), strides, 0, core::numel(tap_sizes()),
               [&](Ints offsets) { visit(at(offsets[0]), offsets[1]); });
  }

  TensorValue allocate(Call& call, DType dtype) const {
    const Layout one = at(0).layout;
    return call.allocate(in_order_of(one, one.sizes), dtype);
  }

  Reducer reducer(Call& call) const { return {call, view, DimSet().set(view.layout.rank() - 1)}; }
};

TensorValue without_last(const TensorValue& reduced) {
  return with_layout(reduced, core::squeeze(reduced.layout, -1));
}

/// The input, padded with `filler` for as far as its regular windows reach.
TensorValue padded(Call& call, const TensorValue& input, std::span<const Windows> grid,
                   Scalar filler) {
  Dims sizes = input.layout.sizes;
  Dims before(sizes.size(), 0);
  bool reaches_out = false;
  for (std::size_t i = 0, d = sizes.size() - grid.size(); i < grid.size(); ++i, ++d) {
    const Windows& it = grid[i];
    if (!it.is_regular) continue;
    before[d] = it.padding;
    sizes[d] = (it.count - 1) * it.stride + (it.size - 1) * it.dilation + 1;
    reaches_out |= it.padding != 0 || sizes[d] > it.input;
  }
  if (!reaches_out) return input;
  core::check_sizes(sizes);
  return pad_with(call, input, before, in_order_of(input.layout, sizes), Number{filler});
}

/// Regular windows over the dimensions from `first` on, which are padded already.
Taps regular_taps(TensorValue view, std::int64_t first, std::span<const Windows> grid) {
  for (const Windows& it : grid) {
    view.layout.sizes.push_back(it.size);
    view.layout.strides.push_back(it.size > 1 ? it.dilation * view.layout.strides[first] : 0);
    view = stepped(view, first++, 0, it.count, it.stride);
  }
  Taps taps{view, std::ssize(grid), false};
  taps.are_unrolled = core::numel(taps.tap_sizes()) <= most_read_taps;
  return taps;
}

/// `count` windows along `dim` of at most `size` taps, whose ranges `range_of` gives. The taps
/// after a range's end hold `filler`. Fusion computes the result where it is read.
template <class RangeOf>
Taps gathered_taps(Call& call, const TensorValue& input, std::int64_t dim, std::int64_t count,
                   std::int64_t size, Scalar filler, const RangeOf& range_of) {
  const TensorValue table = call.allocate(core::contiguous_layout({size, count}), DType::int64);
  StatementBuilder places = call.loop({size, count});
  const auto [begin, end] = range_of(places, places.index_along(1));
  const Element place = begin + places.index_along(0);
  places.write(table, select(place < end, place, -1));

  Dims sizes = input.layout.sizes;
  sizes[dim] = count;
  Layout layout = in_order_of(input.layout, sizes);
  layout.strides.push_back(core::numel(sizes));
  layout.sizes.push_back(size);
  core::check_sizes(layout.sizes);
  Layout indices{Dims(layout.rank(), 1), Dims(layout.rank(), 0)};
  indices.sizes[dim] = count;
  indices.strides[dim] = 1;
  indices.sizes.back() = size;
  indices.strides.back() = count;
  IndexedTensor source = along(input, dim);
  source.first.layout = core::unsqueeze(source.first.layout, -1);

  const TensorValue view = call.allocate(layout, core::compute_dtype(input.dtype));
  StatementBuilder statement = call.loop(layout.sizes);
  const Element index = statement.read(with_layout(table, indices), DType::int64);
  statement.write(view, select(index < 0, filler, statement.gather(source, index).to(view.dtype)));
  return {view, 1, size <= most_gathered_taps};
}

Taps taps_along(Call& call, const TensorValue& input, std::int64_t dim, const Windows& windows,
                Scalar filler) {
  if (windows.is_regular) return regular_taps(input, dim, {&windows, 1});
  return gathered_taps(call, input, dim, windows.count, windows.size, filler,
                       std::bind_front(&Windows::range, &windows));
}

bool is_one_statement(const WindowGrid& grid) {
  std::int64_t taps = 1;
  for (const Windows& it : grid)
    taps *= it.is_regular ? std::min(it.size, most_read_taps + 1) : most_read_taps + 1;
  return taps <= most_read_taps;
}

/// Whether one large window holds the whole of several dimensions, as in global pooling. Those are
/// then reduced as one, since each alone may be too short for vectors.
bool is_global(const WindowGrid& grid) {
  const auto is_whole = [](const Windows& it) {
    return it.count == 1 && it.size == it.input && it.padding == 0 && it.dilation == 1;
  };
  return grid.size() > 1 && !is_one_statement(grid) && std::ranges::all_of(grid, is_whole);
}

/// One window over all of the last dimension.
WindowGrid whole_row(const TensorValue& input) {
  return {Windows::adaptive(input.layout.sizes.back(), 1)};
}

TensorValue sum_of(Call& call, const Taps& taps) {
  const DType wide = core::compute_dtype(taps.view.dtype);
  TensorValue result = taps.allocate(call, wide);
  if (!taps.are_unrolled)
    return call.assign(result, without_last(taps.reducer(call).sum(taps.view, wide)));
  StatementBuilder statement = call.loop(result.layout.sizes);
  std::optional<Element> sum;
  taps.for_each(taps.tap_sizes(), [&](const TensorValue& tap, std::int64_t) {
    const Element x = statement.read(tap, wide);
    sum = sum ? *sum + x : x;
  });
  statement.write(result, *sum);
  return result;
}

/// The greatest tap, and dot(its index, weights) as `index_dtype`.
Maxima max_of(Call& call, const Taps& taps, Ints weights, DType index_dtype) {
  const DType wide = core::compute_dtype(taps.view.dtype);
  const Maxima result{taps.allocate(call, wide), taps.allocate(call, index_dtype)};
  if (taps.are_unrolled) {
    for (const bool wants_index : {false, true}) {
      StatementBuilder statement = call.loop(result.values.layout.sizes);
      std::optional<Element> best;
      Element index = statement.read(Number{0}, index_dtype);
      taps.for_each(weights, [&](const TensorValue& tap, std::int64_t place) {
        const Element x = statement.read(tap, wide);
        if (best && wants_index)
          index =
              select((x > *best) | is_nan(x), statement.read(Number{place}, index_dtype), index);
        best = best ? maximum(*best, x) : x;
      });
      statement.write(wants_index ? result.indices : result.values, wants_index ? index : *best);
    }
    return result;
  }
  Reducer reducer = taps.reducer(call);
  const TensorValue best = reducer.reduce(Reduction::maximum, taps.view, wide);
  call.assign(result.values, without_last(best));
  // A NaN counts as -1 - its tap, so that the least candidate is the last NaN if there is one.
  const TensorValue candidates = reducer.per_element(index_dtype);
  StatementBuilder statement = call.loop(candidates.layout.sizes);
  const Element x = statement.read(taps.view, wide);
  const Element tap = statement.index_along(candidates.layout.rank() - 1).to(index_dtype);
  const Element if_number =
      select(equal(x, statement.read(best, wide)), tap, core::highest(index_dtype));
  statement.write(candidates, select(is_nan(x), -1 - tap, if_number));
  const auto decode = [](Element it, Element weight) {
    return select(it < 0, -1 - it, it) * weight;
  };
  compute(call, result.indices, index_dtype, decode,
          without_last(reducer.reduce(Reduction::minimum, candidates, index_dtype)),
          Number{weights[0]});
  return result;
}

/// For each window, the row-major index of its first tap, or of the first that is not in the
/// padding.
TensorValue first_taps(Call& call, const WindowGrid& grid, Ints strides, bool skips_padding) {
  const Dims sizes = pooled_sizes(Dims(grid.size()), grid);
  TensorValue result = call.allocate(core::contiguous_layout(sizes), DType::int64);
  StatementBuilder statement = call.loop(sizes);
  const auto number = [&](std::int64_t value) {
    return statement.read(Number{value}, DType::int64);
  };
  Element sum = number(0);
  for (std::int64_t d = 0; d < std::ssize(grid); ++d) {
    Element begin = grid[d].range(statement, statement.index_along(d)).first;
    if (skips_padding && grid[d].padding > 0) {
      const Element dilation = number(grid[d].dilation);
      const Element behind = maximum(-begin, 0);
      begin =
          begin + (grid[d].dilation == 1 ? behind : (behind + dilation - 1) / dilation * dilation);
    }
    sum = sum + begin * number(strides[d]);
  }
  statement.write(result, sum);
  return result;
}

}  // namespace

Windows Windows::adaptive(std::int64_t input, std::int64_t count) {
  if (count == 0) return {input, 0, 1};
  if (input % count == 0) return {input, count, input / count, input / count};
  // Each window then ends with the first element of the next.
  if (input % count == 1 && input > count) return {input, count, input / count + 1, input / count};
  core::checked_multiply(input + 1, count + 1);
  return {.input = input,
          .count = count,
          .size = core::ceil_div(input + count - std::gcd(input, count), count),
          .is_regular = false};
}

std::pair<Element, Element> Windows::range(StatementBuilder& statement, Element at) const {
  const auto number = [&](std::int64_t value) {
    return statement.read(Number{value}, DType::int64);
  };
  if (!is_regular)
    return {at * number(input) / number(count),
            ((at + 1) * number(input) + number(count - 1)) / number(count)};
  const Element begin = at * number(stride) - number(padding);
  return {begin, begin + number((size - 1) * dilation + 1)};
}

std::pair<Element, Element> Windows::holders(StatementBuilder& statement, Element at) const {
  if (!is_regular)
    return Windows{.input = count, .count = input, .size = 0, .is_regular = false}.range(statement,
                                                                                         at);
  const auto number = [&](std::int64_t value) {
    return statement.read(Number{value}, DType::int64);
  };
  const Element begin = maximum(at + number(padding - size + stride), 0) / number(stride);
  return {begin, minimum((at + number(padding)) / number(stride) + 1, number(count))};
}

Dims pooled_sizes(const Dims& input, const WindowGrid& grid) {
  Dims sizes(input.begin(), input.end() - std::ssize(grid));
  for (const Windows& it : grid) sizes.push_back(it.count);
  return sizes;
}

TensorValue sum_windows(Call& call, const TensorValue& input, const WindowGrid& grid) {
  if (is_global(grid)) {
    const TensorValue rows = flatten_last(call, input, std::ssize(grid));
    return reshaped(call, sum_windows(call, rows, whole_row(rows)),
                    pooled_sizes(input.layout.sizes, grid));
  }
  const std::int64_t first = input.layout.rank() - std::ssize(grid);
  TensorValue sums = padded(call, input, grid, 0);
  if (is_one_statement(grid)) return sum_of(call, regular_taps(sums, first, grid));
  // Along outer dimensions whole rows are added, which leaves fewer for the slower steps.
  for (std::int64_t i = 0; i < std::ssize(grid); ++i)
    sums = sum_of(call, taps_along(call, sums, first + i, grid[i], 0));
  return sums;
}

TensorValue spread_windows(Call& call, const TensorValue& values, const WindowGrid& grid) {
  const std::int64_t first = values.layout.rank() - std::ssize(grid);
  if (std::ranges::all_of(grid,
                          [](const Windows& it) { return it.is_regular && it.stride == 1; })) {
    WindowGrid mirrored;
    for (const Windows& it : grid)
      mirrored.push_back({it.count, it.input, it.size, 1, it.size - 1 - it.padding});
    return sum_windows(call, values, mirrored);
  }
  TensorValue sums = values;
  for (std::int64_t i = std::ssize(grid); i-- > 0;) {
    const Windows& it = grid[i];
    if (it.is_regular && it.size == it.stride && it.padding == 0 &&
        it.count * it.size == it.input) {
      sums = repeated(call, sums, first + i, it.size);
      continue;
    }
    const std::int64_t most =
        it.is_regular ? core::ceil_div(it.size, it.stride) : it.count / it.input + 2;
    sums = sum_of(call, gathered_taps(call, sums, first + i, it.input, most, 0,
                                      std::bind_front(&Windows::holders, &it)));
  }
  return sums;
}

Maxima max_windows(Call& call, const TensorValue& input, const WindowGrid& grid) {
  if (is_global(grid)) {
    const TensorValue rows = flatten_last(call, input, std::ssize(grid));
    const auto [values, indices] = max_windows(call, rows, whole_row(rows));
    const Dims sizes = pooled_sizes(input.layout.sizes, grid);
    return {reshaped(call, values, sizes), reshaped(call, indices, sizes)};
  }
  const std::int64_t first = input.layout.rank() - std::ssize(grid);
  const Scalar lowest = ir::combiner_for(Reduction::maximum, input.dtype).identity;
  const TensorValue whole = padded(call, input, grid, lowest);
  const Dims plane(input.layout.sizes.begin() + first, input.layout.sizes.end());
  const Dims strides = core::dense_strides(plane);
  Dims weights;
  double reach = 0;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    weights.push_back(grid[i].size > 1 ? core::checked_multiply(strides[i], grid[i].dilation) : 0);
    reach += static_cast<double>(weights[i]) * static_cast<double>(grid[i].size);
  }
  const DType narrow = reach < INT32_MAX ? DType::int32 : DType::int64;

  // Until the end, `indices` counts from each window's first tap.
  Maxima maxima{whole, {}};
  if (is_one_statement(grid))
    maxima = max_of(call, regular_taps(whole, first, grid), weights, narrow);
  for (std::int64_t i = std::ssize(grid); i-- > 0 && !is_one_statement(grid);) {
    const Maxima inner = std::exchange(
        maxima,
        max_of(call, taps_along(call, maxima.values, first + i, grid[i], lowest), {1}, narrow));
    const TensorValue taps =
        std::exchange(maxima.indices, call.allocate(maxima.indices.layout, narrow));
    StatementBuilder statement = call.loop(taps.layout.sizes);
    const Element tap = statement.read(taps, narrow);
    Element distance = tap * statement.read(Number{weights[i]}, narrow);
    if (i + 1 < std::ssize(grid)) {
      const Element begin = grid[i].range(statement, statement.index_along(first + i)).first +
                            statement.read(Number{grid[i].padding}, DType::int64);
      const Element step = statement.read(Number{grid[i].dilation}, DType::int64);
      distance = distance + statement.gather(along(inner.indices, first + i),
                                             begin + tap.to(DType::int64) * step);
    }
    statement.write(maxima.indices, distance);
  }

  // A first tap that lies in the padding wins only if every tap is the lowest value.
  const TensorValue starts = first_taps(call, grid, strides, false);
  const TensorValue inside = first_taps(call, grid, strides, true);
  const TensorValue indices = call.allocate(maxima.indices.layout, DType::int64);
  StatementBuilder statement = call.loop(indices.layout.sizes);
  const Element distance = statement.read(maxima.indices, DType::int64);
  Element index = distance + statement.read(starts, DType::int64);
  if (std::ranges::any_of(grid, &Windows::padding))
    index = select(equal(distance, 0), statement.read(inside, DType::int64), index);
  statement.write(indices, index);
  return {maxima.values, indices};
}

}  // namespace ridgeline::ops
