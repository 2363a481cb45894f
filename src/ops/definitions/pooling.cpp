// Max, average and adaptive pooling over the last one to three dimensions, and their gradients.

#include "ops/constant_divisor.h"
#include "ops/definitions/prelude.h"
#include "ops/indexed.h"
#include "ops/windows.h"

namespace ridgeline::ops {
namespace {

/// An argument that is one int for all `rank` dimensions, or has one for each.
Dims per_dimension(Call& call, std::string_view name, std::size_t rank, std::int64_t least,
                   const Dims& usual = {}) {
  Dims values = call.has(name) ? call.ints(name) : Dims();
  if (values.empty()) values = usual;
  if (values.size() == 1) values.resize(rank, values.front());
  const auto fits = [&](std::int64_t it) { return it >= least && it <= INT32_MAX; };
  if (values.size() != rank || !std::ranges::all_of(values, fits))
    fail<ValueError>("{} is {}, but must be one int or {}, from {} to 2^31 - 1", name,
                     to_string(values), rank, least);
  return values;
}

/// The sizes of the dimensions that are pooled.
Dims plane_of(const TensorValue& input, std::int64_t rank) {
  const Dims& sizes = input.layout.sizes;
  const std::int64_t others = input.layout.rank() - rank;
  if (others < 1 || others > 2 ||
      std::find(sizes.begin() + others - 1, sizes.end(), 0) != sizes.end()) {
    fail<ValueError>(
        "needs {} or {} dimensions, of which only the batch may be empty, but the shape is {}",
        rank + 1, rank + 2, to_string(sizes));
  }
  return {sizes.begin() + others, sizes.end()};
}

WindowGrid regular_grid(Call& call, std::size_t rank) {
  const Dims plane = plane_of(call.tensor("input"), static_cast<std::int64_t>(rank));
  const Dims sizes = per_dimension(call, "kernel_size", rank, 1);
  const Dims strides = per_dimension(call, "stride", rank, 1, sizes);
  const Dims paddings = per_dimension(call, "padding", rank, 0, {0});
  const Dims dilations = per_dimension(call, "dilation", rank, 1, {1});
  WindowGrid grid;
  for (std::size_t d = 0; d < rank; ++d) {
    if (paddings[d] > sizes[d] / 2)
      fail<ValueError>("padding {} is over half of kernel_size {}", to_string(paddings),
                       to_string(sizes));
    const std::int64_t span = (sizes[d] - 1) * dilations[d] + 1;
    const std::int64_t room =
        plane[d] + 2 * paddings[d] - span + (call.flag("ceil_mode") ? strides[d] - 1 : 0);
    if (room < 0)
      fail<ValueError>("a window that spans {} does not fit a dimension of size {}", span,
                       plane[d]);
    // The last window starts inside the input.
    const std::int64_t count = std::min(room, plane[d] + paddings[d] - 1) / strides[d] + 1;
    grid.push_back({plane[d], count, sizes[d], strides[d], paddings[d], dilations[d]});
  }
  return grid;
}

/// A gradient's own shape stands in for `output_size`.
WindowGrid adaptive_grid(Call& call, std::size_t rank) {
  const Dims plane = plane_of(call.tensor("input"), static_cast<std::int64_t>(rank));
  const Dims counts = call.has("output_size")
                          ? per_dimension(call, "output_size", rank, 0)
                          : plane_of(call.tensor("grad_output"), std::ssize(plane));
  WindowGrid grid;
  for (std::size_t d = 0; d < rank; ++d) grid.push_back(Windows::adaptive(plane[d], counts[d]));
  return grid;
}

using GridOf = WindowGrid (*)(Call&, std::size_t);

/// Channels come last if they do in a batch of the input.
Layout layout_for(const TensorValue& input, const Dims& sizes, std::size_t rank) {
  core::check_sizes(sizes);
  const bool is_batch = sizes.size() == rank + 2;
  return {sizes, core::dense_strides(
                     sizes, is_batch ? suggested_format(input.layout) : MemoryFormat::contiguous)};
}

/// What each window's sum is divided by.
Value divisors(Call& call, const WindowGrid& grid, DType dtype) {
  if (call.has("divisor_override")) {
    if (call.integer("divisor_override") == 0) fail<ValueError>("divisor_override must not be 0");
    return call["divisor_override"];
  }
  const bool counts_padding = call.flag("count_include_pad");
  const auto margin = [&](const Windows& it) { return counts_padding ? it.padding : 0; };
  const auto is_whole = [&](const Windows& it) {
    return it.is_regular && it.padding == margin(it) &&
           (it.count - 1) * it.stride + it.size <= it.input + 2 * it.padding;
  };
  double whole = 1;
  for (const Windows& it : grid) whole *= static_cast<double>(it.size);
  if (std::ranges::all_of(grid, is_whole)) return Number{whole};

  TensorValue result =
      call.allocate(core::contiguous_layout(pooled_sizes(Dims(grid.size()), grid)), dtype);
  StatementBuilder statement = call.loop(result.layout.sizes);
  const auto number = [&](std::int64_t value) {
    return statement.read(Number{value}, DType::int64);
  };
  Element count = number(1);
  for (std::int64_t d = 0; d < std::ssize(grid); ++d) {
    const auto [begin, end] = grid[d].range(statement, statement.index_along(d));
    const Element last = minimum(end, number(grid[d].input + margin(grid[d])));
    count = count * (last - maximum(begin, number(-margin(grid[d]))));
  }
  statement.write(result, count);
  return result;
}

/// Writes the quotients to `target`, and returns that.
TensorValue divide(Call& call, const TensorValue& target, DType wide, const TensorValue& values,
                   const Value& by) {
  const std::optional<Number> reciprocal =
      is_floating_point(wide) ? exact_reciprocal(call, by) : std::nullopt;
  return reciprocal ? compute(call, target, wide, std::multiplies<>(), values, *reciprocal)
                    : compute(call, target, wide, std::divides<>(), values, by);
}

template <GridOf Grid, std::size_t Rank>
Value average(Call& call) {
  const TensorValue& input = call.tensor("input");
  const DType wide =
      input.dtype == DType::int64 ? input.dtype : floating_compute_dtype(call, input);
  const WindowGrid grid = Grid(call, Rank);
  TensorValue result =
      call.allocate(layout_for(input, pooled_sizes(input.layout.sizes, grid), Rank), input.dtype);
  const Value by = divisors(call, grid, wide);
  if (core::numel(result.layout.sizes) == 0) return result;
  return divide(call, result, wide, sum_windows(call, input, grid), by);
}

template <GridOf Grid, std::size_t Rank>
Value average_backward(Call& call) {
  const TensorValue& input = call.tensor("input");
  const TensorValue& gradient = call.tensor("grad_output");
  const DType wide = floating_compute_dtype(call, gradient);
  const WindowGrid grid = Grid(call, Rank);
  require_shape(gradient, pooled_sizes(input.layout.sizes, grid), "grad_output");
  const Layout layout = layout_for(input, input.layout.sizes, Rank);
  if (core::numel(layout.sizes) == 0) return call.allocate(layout, input.dtype);
  const Value by = divisors(call, grid, wide);
  const TensorValue shares =
      divide(call, call.allocate(layout_for(input, gradient.layout.sizes, Rank), wide), wide,
             gradient, by);
  return call.copy(spread_windows(call, shares, grid), layout, input.dtype);
}

/// Fusion drops the indices if nothing reads them.
template <GridOf Grid, std::size_t Rank>
Value greatest_and_index(Call& call) {
  const TensorValue& input = call.tensor("input");
  const DType dtype = promoted(call, input.dtype, no_bool);
  const WindowGrid grid = Grid(call, Rank);
  const Layout layout = layout_for(input, pooled_sizes(input.layout.sizes, grid), Rank);
  if (core::numel(layout.sizes) == 0)
    return make_list({call.allocate(layout, dtype), call.allocate(layout, DType::int64)});
  const auto [values, indices] = max_windows(call, input, grid);
  return make_list({call.copy(values, layout, dtype), call.copy(indices, layout, DType::int64)});
}

template <std::size_t Rank>
Value greatest(Call& call) {
  return greatest_and_index<regular_grid, Rank>(call).items().front();
}

template <std::int64_t Rank>
Value greatest_backward(Call& call) {
  const TensorValue& input = call.tensor("input");
  const TensorValue& gradient = call.tensor("grad_output");
  const std::int64_t area = core::numel(plane_of(input, Rank));
  const std::int64_t first = input.layout.rank() - Rank;
  Dims sizes(input.layout.sizes.begin(), input.layout.sizes.begin() + first);
  for (const std::int64_t size : plane_of(gradient, Rank)) sizes.push_back(size);
  require_shape(gradient, sizes, "grad_output");
  require_shape(call.tensor("indices"), sizes, "indices");
  const TensorValue indices = checked_indices(
      call, flatten_last(call, integer_indices(call, "indices"), Rank), area, Negative::refused);
  TensorValue result =
      call.copy(Number{0}, layout_for(input, input.layout.sizes, Rank), input.dtype);
  Scatter::along(flatten_last(call, result, Rank), first, indices,
                 flatten_last(call, gradient, Rank))
      .run(call, Reduction::sum);
  return result;
}

/// `torch.nn.functional.unfold`: a column for each window, with its channels and taps.
Value windows_as_columns(Call& call) {
  TensorValue view = call.tensor("input");
  const std::int64_t first = view.layout.rank() - std::ssize(plane_of(view, 2));
  const Dims sizes = per_dimension(call, "kernel_size", 2, 1);
  const Dims dilations = per_dimension(call, "dilation", 2, 1);
  const Dims strides = per_dimension(call, "stride", 2, 1);
  const Dims paddings = per_dimension(call, "padding", 2, 0);

  view = call.invoke("constant_pad_nd",
                     {view, make_list(Dims{paddings[1], paddings[1], paddings[0], paddings[0]})})
             .tensor();
  for (std::int64_t d = 0; d < 2; ++d) {
    view = call.invoke("unfold", {view, Number{first + d},
                                  Number{(sizes[d] - 1) * dilations[d] + 1}, Number{strides[d]}})
               .tensor();
    view = stepped(view, first + 2 + d, 0, sizes[d], dilations[d]);
  }
  view = moved_last(moved_last(view, first), first);
  const Dims& all = view.layout.sizes;
  Dims shape(all.begin(), all.begin() + first);
  shape.back() *= sizes[0] * sizes[1];
  shape.push_back(all[first + 2] * all[first + 3]);
  return with_layout(call.copy(view, core::contiguous_layout(all), view.dtype),
                     core::contiguous_layout(shape));
}

}  // namespace

#define MAX_PARAMETERS                                                                        \
  "Tensor input, Dims kernel_size, Dims? stride=None, Dims padding=0, Dims dilation=1, Bool " \
  "ceil_mode=False"
#define AVERAGE_PARAMETERS                                                                         \
  "Tensor input, Dims kernel_size, Dims? stride=None, Dims padding=0, Bool ceil_mode=False, Bool " \
  "count_include_pad=True"
// The operators for `n` dimensions. PyTorch has no gradients of its own for one dimension.
#define POOLS(n, divisor)                                                                       \
  {"max_pool" #n "d(" MAX_PARAMETERS ")", "the greatest of each window", 0, greatest<n>},       \
      {"max_pool" #n "d_with_indices(" MAX_PARAMETERS ")",                                      \
       "the greatest of each window, and its row-major index", returns_pair,                    \
       greatest_and_index<regular_grid, n>},                                                    \
      {"avg_pool" #n "d(" AVERAGE_PARAMETERS divisor ")", "the mean of each window", 0,         \
       average<regular_grid, n>},                                                               \
      {"adaptive_max_pool" #n "d(Tensor input, Dims output_size)",                              \
       "the greatest of each of that many windows, and its row-major index", returns_pair,      \
       greatest_and_index<adaptive_grid, n>},                                                   \
  {                                                                                             \
    "adaptive_avg_pool" #n "d|aten::_adaptive_avg_pool" #n "d(Tensor input, Dims output_size)", \
        "the mean of each of that many windows", 0, average<adaptive_grid, n>                   \
  }
#define GRADIENTS(n)                                                                              \
  {"max_pool" #n                                                                                  \
   "d_with_indices_backward(Tensor grad_output, Tensor input, Dims kernel_size, Dims stride, "    \
   "Dims padding, Dims dilation, Bool ceil_mode, Tensor indices)",                                \
   "", is_internal, greatest_backward<n>},                                                        \
      {"avg_pool" #n                                                                              \
       "d_backward(Tensor grad_output, Tensor input, Dims kernel_size, Dims stride, Dims "        \
       "padding, Bool ceil_mode, Bool count_include_pad, Int? divisor_override)",                 \
       "", is_internal, average_backward<regular_grid, n>},                                       \
      {"adaptive_max_pool" #n "d_backward(Tensor grad_output, Tensor input, Tensor indices)", "", \
       is_internal, greatest_backward<n>},                                                        \
  {                                                                                               \
    "_adaptive_avg_pool" #n "d_backward(Tensor grad_output, Tensor input)", "", is_internal,      \
        average_backward<adaptive_grid, n>                                                        \
  }

extern const Definitions pooling_operators = {
    POOLS(1, ""),
    POOLS(2, ", Int? divisor_override=None"),
    POOLS(3, ", Int? divisor_override=None"),
    GRADIENTS(2),
    GRADIENTS(3),
    {"im2col(Tensor input, Dims kernel_size, Dims dilation=1, Dims padding=0, Dims stride=1)", "",
     is_internal, windows_as_columns},
};

}  // namespace ridgeline::ops
