// A reduction becomes one or more statements that each reduce a single run of evenly spaced
// elements. A long run is first cut into chunks, which gives threads something to share and keeps a
// walk down columns near one place in memory. The machine plays no part in any of these choices.

#include "ops/reduce.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/promotion.h"
#include "core/views.h"
#include "ir/combiner.h"
#include "ops/pointwise.h"

namespace ridgeline::ops {
namespace {

/// A shorter run cannot fill the partial results of a row.
constexpr std::int64_t shortest_row = 16;
/// A long row's partial results, and the elements that give each of them one batch.
constexpr int most_partials = 32;
constexpr std::int64_t long_row = std::int64_t{most_partials} * ir::Reduced::row_batch;

/// One reduced dimension, or several that follow each other without a gap.
struct Run {
  Dims dims{};  ///< innermost first
  std::int64_t size = 1;
  std::int64_t stride = 0;
  std::int64_t inside = 1;  ///< how many elements lie between one of its own and the next
  bool slides = false;      ///< it is a short window, and the next result's starts one element on

  /// Whether its elements are so near each other that vectors go along it, and not across it.
  bool is_row() const { return inside <= 4 && size >= shortest_row && !slides; }
};

/// The row, if there is one, and otherwise the longest run.
Run choose_run(const Layout& layout, DimSet reduced) {
  // Dimensions that are long enough stay apart, so that a broadcasting producer can still fuse.
  constexpr std::int64_t long_enough = 64;
  std::vector<Run> runs;
  std::int64_t inside = 1;
  for (const std::int64_t d : memory_order(layout)) {
    if (reduced[d] && layout.sizes[d] > 1) {
      const bool continues = !runs.empty() && runs.back().size < long_enough &&
                             runs.back().stride * runs.back().size == layout.strides[d] &&
                             runs.back().inside * runs.back().size == inside;
      if (!continues) runs.push_back({.stride = layout.strides[d], .inside = inside});
      runs.back().dims.push_back(d);
      runs.back().size *= layout.sizes[d];
    }
    inside *= layout.sizes[d];
  }
  if (runs.empty()) return {};
  for (std::int64_t d = 0; d < layout.rank(); ++d) {
    runs.front().slides |= !reduced[d] && layout.sizes[d] >= shortest_row &&
                           layout.strides[d] == 1 && runs.front().stride == 1 &&
                           runs.front().size <= long_enough;
  }
  return runs.front().is_row() ? runs.front() : std::ranges::max(runs, {}, &Run::size);
}

std::int64_t chunk_length(const Layout& layout, const Run& run) {
  // Smaller chunks give threads more to share, but leave more results for the next statement.
  constexpr std::int64_t chunk_elements = 8192;
  constexpr std::int64_t fewest_rows = 32;
  // With this many rows, threads have enough to share without cutting any.
  constexpr std::int64_t many_results = 256;
  // A row that is not cut cannot be interrupted. This many elements take under a second with the
  // costliest body, and hold the largest vocabularies.
  constexpr std::int64_t longest_whole_row = 1 << 18;
  const std::int64_t wanted = std::max(fewest_rows, chunk_elements / run.inside);
  const bool has_many_rows = run.is_row() && core::numel(layout.sizes) / run.size >= many_results;
  if (run.size <= 2 * wanted || (has_many_rows && run.size <= longest_whole_row)) return run.size;
  // A chunk holds whole inner dimensions, and if possible divides the run with no remainder.
  std::int64_t unit = run.size / layout.sizes[run.dims.back()];
  // Whether this row is cut depends on the others, so cutting must leave its batches as they are.
  if (run.is_row() && run.size <= longest_whole_row) unit = std::lcm(unit, long_row);
  const std::int64_t rounded = core::round_up(wanted, unit);
  if (2 * rounded > run.size) return run.size;
  for (std::int64_t length = rounded; 2 * length > wanted; length -= unit) {
    if (run.size % length == 0) return length;
  }
  return rounded;
}

/// A row is summed in interleaved partial results, which vectors and warps then hold side by side.
/// More of them hide the latency of an addition, but take longer to merge at the row's end.
/// Only a plain sum of floats has batches. They would cost a compensated one its accuracy, and
/// change nothing where the result is exact.
ir::Reduced order_for(const Run& run, std::int64_t count, Reduction kind, DType element) {
  // A shorter sum with batches in float32 would round nearly as often as PyTorch's.
  constexpr std::int64_t batched_float32_run = 64;
  // Batches in float64 spare a CPU nothing, and on a shorter row cost it a tenth of its time.
  constexpr std::int64_t batched_float64_row = 512;
  ir::Reduced order;
  if (run.is_row() && count >= shortest_row)
    order.partials = count >= long_row ? most_partials : most_partials / 2;
  const bool is_long = element == DType::float32
                           ? run.size >= batched_float32_run
                           : order.partials > 1 && count >= batched_float64_row;
  if (kind == Reduction::sum && is_floating_point(element) && is_long)
    order.batch = ir::Reduced::row_batch;
  return order;
}

/// Reduces one run of `source`, whole or to one result for each chunk. Each value is read as
/// `dtype`, and then widened to `element`.
TensorValue reduce_run(Call& call, const TensorValue& source, DimSet reduced, Reduction kind,
                       DType dtype, DType element, DType result_dtype) {
  const Run run = choose_run(source.layout, reduced);
  const std::int64_t length = chunk_length(source.layout, run);
  Dims sizes = source.layout.sizes;
  for (const std::int64_t d : run.dims) sizes[d] = 1;
  // A rest that is too short to keep a row's batches joins the last chunk.
  const std::int64_t rest = run.size % length;
  const std::int64_t whole =
      run.size / length - (run.is_row() && rest > 0 && rest < long_row ? 1 : 0);
  if (length < run.size) sizes[run.dims.front()] = whole + (rest > 0 ? 1 : 0);
  TensorValue result = call.allocate(in_order_of(source.layout, sizes), result_dtype);

  const auto add_statement = [&](std::int64_t first_chunk, std::int64_t chunks,
                                 std::int64_t count) {
    TensorValue from{
        source.buffer, source.dtype, {sizes, source.layout.strides, source.layout.offset}};
    TensorValue to = result;
    if (length < run.size) {
      const std::int64_t d = run.dims.front();
      from.layout.strides[d] = run.stride * length;
      from.layout = core::slice(from.layout, d, first_chunk, first_chunk + chunks, 1);
      to.layout = core::slice(to.layout, d, first_chunk, first_chunk + chunks, 1);
    }
    from.layout.sizes.push_back(count);
    from.layout.strides.push_back(run.stride);
    to.layout.sizes.push_back(1);
    to.layout.strides.push_back(0);

    StatementBuilder statement = call.loop(from.layout.sizes);
    statement.reduce(to, statement.read(from, dtype).to(element), kind,
                     order_for(run, count, kind, element));
  };
  add_statement(0, whole, length);
  if (rest > 0) add_statement(whole, 1, run.size - whole * length);
  return result;
}

}  // namespace

Reducer::Reducer(Call& call, const TensorValue& input, DimSet dims)
    : call_(call), input_(input.layout), dims_(dims) {
  for (std::int64_t d = 0; d < input_.rank(); ++d) count_ *= dims[d] ? input_.sizes[d] : 1;
}

Dims Reducer::result_sizes() const {
  Dims sizes = input_.sizes;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (dims_[d]) sizes[d] = 1;
  }
  return sizes;
}

TensorValue Reducer::per_element(DType dtype) {
  return call_.allocate(in_order_of(input_, input_.sizes), dtype);
}

TensorValue Reducer::per_result(DType dtype) {
  return call_.allocate(in_order_of(input_, result_sizes()), dtype);
}

Reducer::Output Reducer::output(DType dtype, bool keepdim) {
  const Layout target = core::contiguous_layout(result_sizes());
  Dims sizes;
  for (std::int64_t d = 0; d < input_.rank(); ++d) {
    if (keepdim || !dims_[d]) sizes.push_back(target.sizes[d]);
  }
  const TensorValue result = call_.allocate(core::contiguous_layout(sizes), dtype);
  return {result, {result.buffer, dtype, target}};
}

TensorValue Reducer::mean(const TensorValue& values, DType dtype, const TensorValue& target) {
  const TensorValue total = sum(values, dtype);
  if (dtype == DType::float64)
    return compute(call_, target, total.dtype, std::divides<>(), total, real_count());
  // A division in float64 is slow on most GPUs, and its last bit is lost in a narrower result.
  return compute(call_, target, total.dtype, std::multiplies<>(), total,
                 Number{1 / static_cast<double>(count_)});
}

TensorValue Reducer::reduce(Reduction kind, const TensorValue& values, DType dtype) {
  const bool selects =
      kind == Reduction::minimum || kind == Reduction::maximum || kind == Reduction::peak;
  DType element = dtype == DType::bool_ ? DType::uint8 : core::compute_dtype(dtype);
  if (!selects && !is_floating_point(dtype)) element = DType::int64;
  const DType combined = !selects && is_floating_point(dtype) ? DType::float64 : element;
  if (core::numel(input_.sizes) == 0) {
    return call_.assign(per_result(combined), Number{ir::combiner_for(kind, combined).identity});
  }
  TensorValue result = reduce_run(call_, values, dims_, kind, dtype, element, combined);
  for (const Dims sizes = result_sizes(); result.layout.sizes != sizes;) {
    result = reduce_run(call_, result, dims_, kind, combined, combined, combined);
  }
  return result;
}

}  // namespace ridgeline::ops
