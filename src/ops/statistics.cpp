#include "ops/statistics.h"

#include <functional>
#include <limits>

#include "core/promotion.h"
#include "ops/pointwise.h"

namespace ridgeline::ops {
namespace {

Element finite_or_zero(Element x) {
  return select(equal(abs(x), std::numeric_limits<double>::infinity()), 0, x);
}

Element shifted_exp(Element x, Element by) { return exp(x - finite_or_zero(by)); }

/// The least position at which `values` has `best`, or NaN. Positions go by `strides`, and are
/// below `limit`. The narrower they are, the more a vector holds.
TensorValue first_holding(Call& call, Reducer& reducer, const Dims& sizes, Ints strides,
                          std::int64_t limit, const TensorValue& best,
                          const std::function<Element(StatementBuilder&)>& values) {
  const DType dtype = limit <= INT32_MAX ? DType::int32 : DType::int64;
  const TensorValue candidates = reducer.per_element(dtype);
  StatementBuilder statement = call.loop(sizes);
  const Element x = values(statement).to(best.dtype);
  const Element is_best = equal(x, statement.read(best, best.dtype)) | is_nan(x);
  statement.write(candidates,
                  select(is_best, statement.position(strides).to(dtype), core::highest(dtype)));
  return reducer.reduce(Reduction::minimum, candidates, dtype);
}

/// The same for a tensor, with positions along one dimension or over all.
TensorValue first_holding(Call& call, Reducer& reducer, const TensorValue& values, DimSet dims,
                          const TensorValue& best) {
  const Dims& sizes = values.layout.sizes;
  Dims strides = core::dense_strides(sizes);
  for (std::size_t d = 0; d < sizes.size() && !dims.all(); ++d) strides[d] = dims[d] ? 1 : 0;
  return first_holding(call, reducer, sizes, strides, reducer.count(), best,
                       [&](StatementBuilder& it) { return it.read(values, best.dtype); });
}

/// Takes out what the rounding of the mean adds to the squares, so that equal elements have no
/// spread. This is the corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
Spread corrected(Call& call, Reducer& reducer, const TensorValue& input, const Spread& spread) {
  constexpr DType wide = DType::float64;
  const TensorValue distances =
      compute(call, reducer.per_element(wide), wide, std::minus<>(), input, spread.mean);
  const TensorValue drift = reducer.reduce(Reduction::sum, distances, wide);
  const auto correct = [](Element squares, Element drift, Element count) {
    const Element excess = drift * (drift / count);
    const Element is_usable = excess < std::numeric_limits<double>::infinity();
    return select(is_usable, maximum(squares - excess, squares.constant(0)), squares);
  };
  return {spread.mean, compute(call, reducer.per_result(wide), wide, correct, spread.squares, drift,
                               reducer.real_count())};
}

}  // namespace

Spread spread_of(Call& call, Reducer& reducer, const TensorValue& input) {
  constexpr DType wide = DType::float64;
  const Reduction adds = sum_for(input.dtype);
  const auto mean_of = [&](const TensorValue& sum) {
    return compute(call, reducer.per_result(wide), wide, std::divides<>(), sum,
                   reducer.real_count());
  };
  const std::optional<Chunks> chunks = reducer.first_of_several_steps();
  if (!chunks || input.dtype == wide) {
    const TensorValue mean = mean_of(reducer.reduce(adds, input, wide));
    const TensorValue squares =
        compute(call, reducer.per_element(wide), wide, square_distance, input, mean);
    const Spread spread{mean, reducer.reduce(adds, squares, wide)};
    return input.dtype == wide ? corrected(call, reducer, input, spread) : spread;
  }

  // Each chunk has its own mean and squares. Its distance from the mean of all is added afterwards.
  const TensorValue sums = chunks->allocate(wide);
  const TensorValue means = chunks->allocate(wide);
  const TensorValue squares = chunks->allocate(wide);
  const auto length_of = [](const Chunks::Part& it) {
    return Number{static_cast<double>(it.length)};
  };
  for (const Chunks::Part& part : chunks->parts()) {
    chunks->reduce(part, adds, {input, wide, wide}, sums);
    compute(call, chunks->slice(means, part), wide, std::divides<>(), chunks->slice(sums, part),
            length_of(part));
    chunks->reduce(part, adds, {input, wide, wide, square_distance, means}, squares);
  }
  Reducer rest = reducer.for_rest(sums);
  const TensorValue mean = mean_of(rest.reduce(adds, sums, wide));
  const TensorValue totals = chunks->allocate(wide);
  const auto total = [](Element own, Element own_mean, Element of_all, Element length) {
    return multiply_add(square_distance(own_mean, of_all), length, own);
  };
  for (const Chunks::Part& part : chunks->parts()) {
    compute(call, chunks->slice(totals, part), wide, total, chunks->slice(squares, part),
            chunks->slice(means, part), mean, length_of(part));
  }
  return {mean, rest.reduce(adds, totals, wide)};
}

ShiftedSum sum_of_exponentials(Call& call, Reducer& reducer, const TensorValue& input,
                               DType dtype) {
  const auto shift_of = [&](const TensorValue& peak) {
    return compute(call, reducer.per_result(dtype), dtype, finite_or_zero, peak);
  };
  const std::optional<Chunks> chunks = reducer.first_of_several_steps();
  if (!chunks) {
    const TensorValue peak = reducer.reduce(Reduction::peak, input, dtype);
    const TensorValue powers =
        compute(call, reducer.per_element(dtype), dtype, shifted_exp, input, peak);
    const TensorValue sum = reducer.sum(powers, dtype);
    return {shift_of(peak), sum};
  }

  // Each chunk is shifted by its own peak, and its sum is scaled afterwards.
  constexpr DType wide = DType::float64;
  const TensorValue peaks = chunks->allocate(dtype);
  const TensorValue sums = chunks->allocate(wide);
  const Reduction adds = sum_for(dtype);
  for (const Chunks::Part& part : chunks->parts()) {
    chunks->reduce(part, Reduction::peak, {input, dtype, dtype}, peaks);
    chunks->reduce(part, adds, {input, dtype, dtype, shifted_exp, peaks}, sums);
  }
  Reducer rest = reducer.for_rest(sums);
  const TensorValue peak = rest.reduce(Reduction::peak, peaks, dtype);
  const auto scale = [dtype](Element sum, Element own, Element of_all) {
    return sum * shifted_exp(own.to(dtype), of_all.to(dtype)).to(wide);
  };
  const TensorValue scaled = compute(call, chunks->allocate(wide), wide, scale, sums, peaks, peak);
  const TensorValue sum = rest.reduce(adds, scaled, wide);
  return {shift_of(peak), sum};
}

Extreme find_extreme(Call& call, Reducer& reducer, const TensorValue& input, DimSet dims,
                     Reduction which) {
  const std::optional<Chunks> chunks = reducer.first_of_several_steps();
  if (!chunks || !chunks->cut_a_row_of(reducer.count())) {
    const TensorValue best = reducer.reduce(which, input, input.dtype);
    return {best, first_holding(call, reducer, input, dims, best)};
  }

  // Only the first chunk that holds the best is read again.
  const DType dtype = selected_dtype(input.dtype);
  const TensorValue bests = chunks->allocate(dtype);
  for (const Chunks::Part& part : chunks->parts())
    chunks->reduce(part, which, {input, input.dtype, dtype}, bests);
  Reducer rest = reducer.for_rest(bests);
  const TensorValue best = rest.reduce(which, bests, dtype);
  const TensorValue chunk = first_holding(call, rest, bests, dims, best);

  // The last chunk may have another length, so the search is in a window that can hold any.
  const std::int64_t length = chunks->parts().front().length;
  const std::int64_t width = std::max(length, chunks->parts().back().length);
  const std::int64_t last_start = reducer.count() - width;
  const auto start_of = [](Element index, Element step, Element last) {
    return minimum(index * step, last);
  };
  const TensorValue start = compute(call, reducer.per_result(DType::int64), DType::int64, start_of,
                                    chunk, Number{length}, Number{last_start});
  const std::int64_t along = chunks->dim();
  TensorValue window = input;
  window.layout.sizes = chunks->sizes();
  window.layout.sizes[along] = width;
  const IndexedTensor windows{window, last_start + 1, input.layout.strides[along]};
  Dims strides(input.layout.rank(), 0);
  strides[along] = 1;
  Reducer search = reducer.for_rest(window);
  const TensorValue offset = first_holding(
      call, search, window.layout.sizes, strides, width, best,
      [&](StatementBuilder& it) { return it.gather(windows, it.read(start, DType::int64)); });
  return {best, compute(call, reducer.per_result(DType::int64), DType::int64, std::plus<>(), start,
                        offset)};
}

}  // namespace ridgeline::ops
