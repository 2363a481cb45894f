// The operators that write at indices. Each copies its input and then writes into the copy. In
// place, passes/elide_copies.h leaves only the writes.

#include "ir/combiner.h"
#include "ops/definitions/prelude.h"
#include "ops/indexed.h"

namespace ridgeline::ops {
namespace {

using Merge = std::optional<Reduction>;

Merge sum_if(bool accumulates) { return accumulates ? Merge(Reduction::sum) : std::nullopt; }

const TensorValue& like_input(Call& call, std::string_view name) {
  const DType dtype = call.tensor("input").dtype;
  if (call.tensor(name).dtype != dtype) {
    fail<TypeError>("input is {}, but {} is {}", ridgeline::name(dtype), name,
                    ridgeline::name(call.tensor(name).dtype));
  }
  return call.tensor(name);
}

/// As in an assignment, the values may have extra dimensions of size 1 in front.
TensorValue fitted(TensorValue values, const Dims& sizes) {
  while (values.layout.rank() > std::ssize(sizes) && values.layout.sizes[0] == 1)
    values.layout = core::squeeze(values.layout, 0);
  if (broadcast_sizes(values.layout.sizes, sizes) != sizes) {
    fail<ValueError>("values of shape {} do not fit a selection of shape {}",
                     to_string(values.layout.sizes), to_string(sizes));
  }
  return values;
}

/// For each element of a mask, how many before it in row-major order are set. Fails the call unless
/// the total is in [low, high].
TensorValue places_in(Call& call, const TensorValue& mask, std::int64_t low, std::int64_t high) {
  const TensorValue flat = flattened(call, mask);
  const TensorValue totals = call.invoke("cumsum", {flat, Number{0}, DType::int64}).tensor();
  const std::int64_t count = flat.layout.sizes[0];
  const Value total =
      count > 0 ? Value(with_layout(totals, core::select(totals.layout, 0, -1))) : Number{0};
  const auto check = [&](Element it) {
    return it.checked_index(low, high + 1, core::Fault::mask_count);
  };
  compute(call, call.allocate({}, DType::int64), DType::int64, check, total);
  const TensorValue places = compute(call, call.allocate(totals.layout, DType::int64), DType::int64,
                                     std::minus<>(), totals, flat);
  return with_layout(places, core::contiguous_layout(mask.layout.sizes));
}

/// `input[:, mask] = values`. The values either are the same for all selected elements, or have
/// one for each, so no size depends on the mask.
Value put_through_mask(Call& call, const TensorValue& given, std::int64_t first, Value values,
                       Merge merge) {
  const TensorValue& input = call.tensor("input");
  const Dims& sizes = input.layout.sizes;
  const std::int64_t end = first + given.layout.rank();
  if (end > input.layout.rank() ||
      !std::equal(sizes.begin() + first, sizes.begin() + end, given.layout.sizes.begin())) {
    fail<IndexError>("a mask of shape {} does not match shape {} from dimension {} on",
                     to_string(given.layout.sizes), to_string(sizes), first);
  }
  const auto in_place = [&](TensorValue it) {
    it.layout.sizes.resize(sizes.size() - first, 1);
    it.layout.strides.resize(sizes.size() - first, 0);
    return it;
  };
  const TensorValue mask =
      call.copy(given, layout_like(given.layout, MemoryFormat::preserve), DType::bool_);
  if (values.is_tensor()) {
    Dims selected(sizes.begin(), sizes.begin() + first);
    const Dims& own = values.tensor().layout.sizes;
    const std::int64_t at = std::ssize(own) - (input.layout.rank() - end) - 1;
    const std::int64_t count = at >= 0 ? own[at] : 1;
    selected.push_back(count);
    selected.insert(selected.end(), sizes.begin() + end, sizes.end());
    IndexedTensor source = along(expanded(fitted(values.tensor(), selected), selected), first);
    Layout& layout = source.first.layout;
    layout.sizes.insert(layout.sizes.erase(layout.sizes.begin() + first), end - first, 1);
    layout.strides.insert(layout.strides.erase(layout.strides.begin() + first), end - first, 0);
    values = source.first;
    if (count != 1) {
      const TensorValue places = in_place(places_in(call, mask, count, count));
      if (count == 0) return call.clone(input);
      values = gather(call, source, places, layout_like(input.layout, MemoryFormat::preserve));
    }
  }
  TensorValue result =
      call.allocate(layout_like(input.layout, MemoryFormat::preserve), input.dtype);
  StatementBuilder statement = call.loop(sizes);
  const DType wide = core::compute_dtype(input.dtype);
  const Element is_set = statement.read(in_place(mask), DType::bool_);
  const Element old = statement.read(input, wide);
  const DType own = values.is_tensor() ? values.tensor().dtype : input.dtype;
  Element value = statement.read(values, own).to(core::compute_dtype(own));
  if (merge) value = merged(*merge, old.to(value.dtype()), value);
  statement.write(result, select(is_set, value.to(wide), old));
  return result;
}

/// Writes or merges `values` at the argument `indices`.
Value put_at_indices(Call& call, Value values, Merge merge, Scatter::Merging merging) {
  const TensorValue& input = call.tensor("input");
  const std::vector<Value>& items = call["indices"].items();
  const auto first = std::ranges::find_if(items, &Value::is_tensor);
  if (std::ranges::count_if(items, &Value::is_none) + 1 == std::ssize(items) &&
      first != items.end() &&
      (first->tensor().dtype == DType::bool_ || first->tensor().dtype == DType::uint8)) {
    return put_through_mask(call, first->tensor(), first - items.begin(), values, merge);
  }
  AdvancedIndex index(call, input, items);
  if (values.is_tensor()) values = fitted(values.tensor(), index.sizes());
  TensorValue result = copy_for_update(call, input, values);
  index.write(result, values).run(call, merge, merging);
  return result;
}

Value index_put(Call& call) {
  const Value values = call["values"].is_tensor()
                           ? like_input(call, "values")
                           : element_value(call, "values", call.tensor("input").dtype);
  return put_at_indices(call, values, sum_if(call.flag("accumulate")),
                        Scatter::Merging::in_target_dtype);
}

/// `np.add.at` and its kin. The values already have the dtype that the ufunc computes in.
Value ufunc_at(Call& call) {
  using enum Reduction;
  const std::size_t choice = call.choice("ufunc", {"add", "multiply", "maximum", "minimum"});
  return put_at_indices(call, call.tensor("values"),
                        std::array{sum, product, maximum, minimum}[choice],
                        Scatter::Merging::in_values_dtype);
}

Value masked_scatter(Call& call) {
  const TensorValue& input = call.tensor("input");
  const TensorValue source = flattened(call, like_input(call, "source"));
  if (call.tensor("mask").dtype != DType::bool_)
    fail<TypeError>("mask must be bool, but is {}", name(call.tensor("mask").dtype));
  const Dims sizes = broadcast_sizes(input.layout.sizes, call.tensor("mask").layout.sizes);
  const TensorValue mask = expanded(call.tensor("mask"), sizes);
  const TensorValue places = places_in(call, mask, 0, source.layout.sizes[0]);
  const Layout layout = core::contiguous_layout(sizes);
  if (source.layout.sizes[0] == 0) return call.copy(input, layout, input.dtype);
  IndexedTensor values = along(source, 0);
  values.first.layout = core::squeeze(values.first.layout, 0);
  return call.copy(call.invoke("where", {mask, gather(call, values, places, layout), input}),
                   layout, input.dtype);
}

Value put(Call& call) {
  const TensorValue& input = call.tensor("input");
  const TensorValue index = flattened(call, integer_indices(call, "index"));
  Value values = flattened(call, like_input(call, "source"));
  if (values.tensor().layout.sizes != index.layout.sizes) {
    fail<IndexError>("there are {} indices, but {} values", index.layout.sizes[0],
                     values.tensor().layout.sizes[0]);
  }
  const TensorValue checked =
      checked_indices(call, index, core::numel(input.layout.sizes), Negative::from_end);
  const TensorValue result = copy_for_update(call, flattened(call, input), values);
  Scatter::along(result, 0, checked, values).run(call, sum_if(call.flag("accumulate")));
  return with_layout(result, core::contiguous_layout(input.layout.sizes));
}

/// Writes `values` at whole indices of one dimension.
Value write_along(Call& call, Value values, Negative negative, Merge merge) {
  const TensorValue& input = call.tensor("input");
  Dims sizes = at_least_1d(input).layout.sizes;
  const std::int64_t dim = core::wrap_dim(call.integer("dim"), std::ssize(sizes));
  const TensorValue index = checked_beforehand(call, index_vector(call), sizes[dim], negative);
  sizes[dim] = index.layout.sizes[0];
  if (call.has("source") && at_least_1d(values.tensor()).layout.sizes != sizes) {
    fail<ValueError>("source has shape {}, but the indices select shape {}",
                     to_string(values.tensor().layout.sizes), to_string(sizes));
  }
  TensorValue result = copy_for_update(call, input, values);
  Scatter::along(at_least_1d(result), dim, laid_along(index, dim, std::ssize(sizes)), values)
      .run(call, merge);
  return result;
}

Value index_copy(Call& call) {
  return write_along(call, like_input(call, "source"), Negative::refused, {});
}

Value index_add(Call& call) {
  Value values = like_input(call, "source");
  if (!call.holds("alpha", Operation::equal, 1)) {
    const TensorValue source = values.tensor();
    const DType wide = core::compute_dtype(source.dtype);
    values =
        compute(call, call.allocate(layout_like(source.layout, MemoryFormat::preserve), wide), wide,
                std::multiplies<>(), source, checked_for(call, call.number("alpha"), source.dtype));
  }
  return write_along(call, values, Negative::refused, Reduction::sum);
}

Value index_fill(Call& call) {
  const DType dtype = call.tensor("input").dtype;
  return write_along(call, as_item_of(call, fill_value(call, "value", dtype), dtype),
                     Negative::from_end, {});
}

/// An operator that has an index for each value, as `scatter` does.
class ElementScatter {
 public:
  explicit ElementScatter(Call& call)
      : call_(call), index_(at_least_1d(integer_indices(call, "index"))) {
    const TensorValue& input = call.tensor("input");
    dim_ = core::wrap_dim(call.integer("dim"), input.layout.rank());
    values = call.has("src") ? like_input(call, "src") : fill_value(call, "value", input.dtype);
    if (core::numel(index_.layout.sizes) > 0) {
      if (values.is_tensor()) values = part_under(index_, at_least_1d(values.tensor()), "src");
      const TensorValue reached = part_under(index_, at_least_1d(input), "input", dim_);
      index_ = checked_indices(call, index_, reached.layout.sizes[dim_], Negative::refused);
    }
    result = copy_for_update(call, input, values);
  }

  /// `target` has the input's shape.
  void run(const TensorValue& target, const Value& with, Merge merge) const {
    if (core::numel(index_.layout.sizes) == 0) return;
    Scatter::along(part_under(index_, at_least_1d(target), "input", dim_), dim_, index_, with)
        .run(call_, merge);
  }

  Value values;
  TensorValue result;

 private:
  Call& call_;
  TensorValue index_;
  std::int64_t dim_;
};

Value scatter_with(Call& call, Merge merge) {
  const ElementScatter scatter(call);
  scatter.run(scatter.result, scatter.values, merge);
  return scatter.result;
}

Value scatter(Call& call) {
  if (!call.has("reduce")) return scatter_with(call, {});
  return scatter_with(
      call, call.choice("reduce", {"add", "multiply"}) == 0 ? Reduction::sum : Reduction::product);
}

Value scatter_add(Call& call) { return scatter_with(call, Reduction::sum); }

Value scatter_reduce(Call& call) {
  using enum Reduction;
  const std::size_t choice = call.choice("reduce", {"sum", "prod", "amax", "amin", "mean"});
  const Reduction reduction = std::array{sum, product, maximum, minimum, sum}[choice];
  const bool includes_self = call.flag("include_self");
  const ElementScatter scatter(call);
  const TensorValue& result = scatter.result;
  if (!includes_self)
    scatter.run(result, Number{ir::combiner_for(reduction, result.dtype).identity}, {});
  scatter.run(result, scatter.values, reduction);
  if (call.text("reduce") != "mean") return result;

  const DType wide = core::compute_dtype(promoted(call, result.dtype, no_bool));
  const TensorValue counts = call.copy(Number{includes_self}, result.layout, DType::int64);
  scatter.run(counts, Number{1}, sum);
  const Value divisor = call.invoke("clamp_min", {counts, Number{1}});
  const auto divide = [](Element total, Element count) { return total / count; };
  if (is_floating_point(wide))
    return compute(call, call.allocate(result.layout, result.dtype), wide, divide, result, divisor);
  const Value totals = call.copy(result, result.layout, DType::int64);
  return call.copy(call.invoke("floor_divide", {totals, divisor}), result.layout, result.dtype);
}

/// Counts are exact in any order, so each of a few chunks gets a histogram, and a thread, of its
/// own.
TensorValue count_indices(Call& call, const TensorValue& indices, std::int64_t length) {
  constexpr std::int64_t most_chunks = 32;
  constexpr std::int64_t shortest_chunk = 1 << 14;
  const std::int64_t count = indices.layout.sizes[0];
  const std::int64_t chunks =
      std::clamp<std::int64_t>(count / std::max(shortest_chunk, 8 * length), 1, most_chunks);
  const std::int64_t each = count / chunks;
  const TensorValue counts =
      call.copy(Number{0}, core::contiguous_layout({chunks, length}), DType::int64);
  const auto add = [&](std::int64_t first, std::int64_t rows, std::int64_t columns) {
    const TensorValue part =
        reshaped(call, stepped(indices, 0, first, rows * columns), {rows, columns});
    Scatter::along(stepped(counts, 0, 0, rows), 1,
                   checked_indices(call, part, length, Negative::refused), Number{1})
        .run(call, Reduction::sum);
  };
  add(0, chunks, each);
  add(chunks * each, 1, count - chunks * each);
  return call.invoke("sum", {counts, make_list(Dims{0})}).tensor();
}

Value bincount(Call& call) {
  const TensorValue& input = call.tensor("input");
  promoted(call, input.dtype, only_integers);
  const std::int64_t length = call.integer("minlength");
  if (input.layout.rank() != 1)
    fail<ValueError>("input must have one dimension, but has shape {}",
                     to_string(input.layout.sizes));
  if (length < (input.layout.sizes[0] > 0 ? 1 : 0))
    fail<ValueError>(
        "minlength is {}; give the result's length, since a size cannot depend on data", length);
  core::check_sizes({length});
  if (!call.has("weights")) return count_indices(call, input, length);
  const TensorValue& weights = call.tensor("weights");
  if (weights.layout.sizes != input.layout.sizes) {
    fail<ValueError>("input has shape {}, but weights has shape {}", to_string(input.layout.sizes),
                     to_string(weights.layout.sizes));
  }
  TensorValue result = call.copy(Number{0}, core::contiguous_layout({length}),
                                 weights.dtype == DType::float32 ? DType::float32 : DType::float64);
  Scatter::along(result, 0, checked_indices(call, input, length, Negative::refused), weights)
      .run(call, Reduction::sum);
  return result;
}

Value embedding_backward(Call& call) {
  const TensorValue& gradient = call.tensor("grad_output");
  const DType wide = floating_compute_dtype(call, gradient);
  const TensorValue given = flattened(call, integer_indices(call, "indices"));
  const std::int64_t rows = call.integer("num_weights");
  const Dims each_row{given.layout.sizes[0], at_least_1d(gradient).layout.sizes.back()};
  core::check_sizes({rows, each_row[1]});
  TensorValue values =
      reshaped(call, gradient, core::resolve_sizes(gradient.layout.sizes, each_row));
  const auto skip_padding = [](Element index, Element padding) {
    return select(equal(index, padding), -1, index);
  };
  const TensorValue checked = checked_indices(call, given, rows, Negative::refused);
  const TensorValue indices = laid_along(
      compute(call, call.allocate(core::contiguous_layout(given.layout.sizes), DType::int64),
              DType::int64, skip_padding, checked, call["padding_idx"]),
      0, 2);
  if (call.flag("scale_grad_by_freq")) {
    const Value counts =
        call.invoke("index_select", {count_indices(call, given, rows), Number{0}, given});
    values = compute(call, call.allocate(core::contiguous_layout(each_row), wide), wide,
                     std::divides<>(), values, laid_along(counts.tensor(), 0, 2));
  }
  TensorValue result =
      call.copy(Number{0}, core::contiguous_layout({rows, each_row[1]}), gradient.dtype);
  Scatter::along(result, 0, indices, values).run(call, Reduction::sum);
  return result;
}

}  // namespace

extern const Definitions scatter_operators = {
    {"index_put|aten::_unsafe_index_put(Tensor input, Indices indices, Operand values, Bool "
     "accumulate=False)",
     "input, with values assigned or added at input[indices]", has_in_place | spans_devices,
     index_put},
    {"index_copy(Tensor input, Int dim, Tensor index, Tensor source)",
     "input, with source at the given indices of one dimension", has_in_place, index_copy},
    {"index_add(Tensor input, Int dim, Tensor index, Tensor source, *, Number alpha=1)",
     "input, with alpha * source added at the given indices of one dimension", has_in_place,
     index_add},
    {"index_fill(Tensor input, Int dim, Tensor index, Operand value)",
     "input, with value at the given indices of one dimension", has_in_place, index_fill},
    {"scatter(Tensor input, Int dim, Tensor index, Tensor src, *, Text? reduce=None)",
     "input, with each element of src at its own index along one dimension", has_in_place, scatter},
    {"scatter(Tensor input, Int dim, Tensor index, Number value, *, Text? reduce=None)",
     "the same with one value", has_in_place, scatter},
    {"scatter_add(Tensor input, Int dim, Tensor index, Tensor src)",
     "scatter, adding to what is there", has_in_place, scatter_add},
    {"scatter_reduce(Tensor input, Int dim, Tensor index, Tensor src, Text reduce, *, Bool "
     "include_self=True)",
     "scatter, merging by 'sum', 'prod', 'mean', 'amax' or 'amin'", has_in_place, scatter_reduce},
    {"put(Tensor input, Tensor index, Tensor source, Bool accumulate=False)",
     "input, with source at indices in row-major order", has_in_place, put},
    {"masked_scatter(Tensor input, Tensor mask, Tensor source)",
     "input, with the next element of source wherever mask holds", has_in_place, masked_scatter},
    {"bincount(Tensor input, Tensor? weights=None, Int minlength=0)",
     "how often each index below minlength occurs, or the sum of its weights", 0, bincount},
    {"numpy::at(Tensor input, Indices indices, Tensor values, Text ufunc)", "",
     is_internal | has_in_place, ufunc_at},
    {"embedding_dense_backward(Tensor grad_output, Tensor indices, Int num_weights, Int "
     "padding_idx, Bool scale_grad_by_freq)",
     "", is_internal, embedding_backward},
};

}  // namespace ridgeline::ops
