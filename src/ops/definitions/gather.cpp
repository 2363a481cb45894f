// The operators that read at indices.

#include "ops/definitions/prelude.h"
#include "ops/indexed.h"

namespace ridgeline::ops {
namespace {

/// The elements of `source` along `dim`, in a row-major result of shape `sizes`.
TensorValue select_along(Call& call, const TensorValue& source, std::int64_t dim,
                         const TensorValue& indices, const Dims& sizes, Negative negative) {
  const TensorValue checked = checked_indices(call, indices, source.layout.sizes[dim], negative);
  core::check_sizes(sizes);
  return gather(call, along(source, dim), checked, core::contiguous_layout(sizes));
}

Value index_select(Call& call) {
  const TensorValue input = at_least_1d(call.tensor("input"));
  const std::int64_t dim = core::wrap_dim(call.integer("dim"), input.layout.rank());
  const TensorValue index = index_vector(call);
  Dims sizes = input.layout.sizes;
  sizes[dim] = index.layout.sizes[0];
  const bool is_zero_dim = call.tensor("input").layout.rank() == 0;
  if (is_zero_dim && sizes[0] != 1)
    fail<IndexError>("a 0-dim input takes one index, not {}", sizes[0]);
  const TensorValue result = select_along(
      call, input, dim, laid_along(index, dim, input.layout.rank()), sizes, Negative::refused);
  return is_zero_dim ? with_layout(result, {}) : result;
}

Value gather_elements(Call& call) {
  const TensorValue& given = integer_indices(call, "index");
  TensorValue input = at_least_1d(call.tensor("input"));
  const std::int64_t dim = core::wrap_dim(call.integer("dim"), input.layout.rank());
  if (core::numel(given.layout.sizes) == 0)
    return call.allocate(core::contiguous_layout(given.layout.sizes), input.dtype);
  const TensorValue index = at_least_1d(given);
  const TensorValue result = select_along(call, part_under(index, input, "input", dim), dim, index,
                                          index.layout.sizes, Negative::refused);
  return with_layout(result, core::contiguous_layout(given.layout.sizes));
}

Value embedding(Call& call) {
  const TensorValue& weight = call.tensor("weight");
  if (weight.layout.rank() != 2)
    fail<ValueError>("weight must be a matrix, but has shape {}", to_string(weight.layout.sizes));
  TensorValue indices = integer_indices(call, "indices");
  Dims sizes = indices.layout.sizes;
  sizes.push_back(weight.layout.sizes[1]);
  indices.layout = core::unsqueeze(indices.layout, -1);
  const TensorValue checked =
      checked_indices(call, indices, weight.layout.sizes[0], Negative::refused);
  IndexedTensor rows = along(weight, 0);
  rows.first.layout = core::squeeze(rows.first.layout, 0);
  core::check_sizes(sizes);
  return gather(call, rows, checked, core::contiguous_layout(sizes));
}

TensorValue take_flat(Call& call, const TensorValue& index) {
  const TensorValue input = flattened(call, call.tensor("input"));
  const TensorValue indices = at_least_1d(index);
  return with_layout(
      select_along(call, input, 0, indices, indices.layout.sizes, Negative::from_end),
      core::contiguous_layout(index.layout.sizes));
}

Value take(Call& call) { return take_flat(call, integer_indices(call, "index")); }

Value take_along_dim(Call& call) {
  const TensorValue& indices = integer_indices(call, "indices");
  if (!call.has("dim")) return take_flat(call, flattened(call, indices));
  const TensorValue& input = call.tensor("input");
  if (input.layout.rank() != indices.layout.rank()) {
    fail<ValueError>(
        "input has shape {}, and indices must have as many dimensions, but has shape {}",
        to_string(input.layout.sizes), to_string(indices.layout.sizes));
  }
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.layout.rank());
  const Dims sizes = broadcast_sizes(along(input, dim).first.layout.sizes, indices.layout.sizes);
  return select_along(call, input, dim, expanded(indices, sizes), sizes, Negative::from_end);
}

Value index(Call& call) {
  const TensorValue& input = call.tensor("input");
  return AdvancedIndex(call, input, call["indices"].items()).read(input);
}

Value one_hot(Call& call) {
  TensorValue labels = integer_indices(call, "input");
  const std::int64_t classes = call.integer("num_classes");
  if (classes < 1)
    fail<ValueError>("num_classes is {}; give it, since a size cannot depend on data", classes);
  Dims sizes = labels.layout.sizes;
  sizes.push_back(classes);
  core::check_sizes(sizes);
  labels.layout = core::unsqueeze(labels.layout, -1);
  const TensorValue checked = checked_indices(call, labels, classes, Negative::refused);
  TensorValue result = call.allocate(core::contiguous_layout(sizes), DType::int64);
  StatementBuilder statement = call.loop(sizes);
  const Element label = statement.read(checked, DType::int64);
  statement.write(result, equal(label, statement.index_along(std::ssize(sizes) - 1)));
  return result;
}

}  // namespace

extern const Definitions gather_operators = {
    {"index_select(Tensor input, Int dim, Tensor index)", "the given indices along one dimension",
     0, index_select},
    {"gather(Tensor input, Int dim, Tensor index, *, Bool sparse_grad=False)",
     "for each element of index, the input's at that index along one dimension", 0,
     gather_elements},
    {"embedding(Tensor weight, Tensor indices, Int padding_idx=-1, Bool scale_grad_by_freq=False, "
     "Bool sparse=False)",
     "a row of weight for each index", 0, embedding},
    {"take(Tensor input, Tensor index)", "the elements at indices in row-major order", 0, take},
    {"take_along_dim(Tensor input, Tensor indices, Int? dim=None)",
     "gather, with broadcasting and negative indices", 0, take_along_dim},
    {"index|aten::_unsafe_index(Tensor input, Indices indices)",
     "input[indices], where None stands for a whole dimension", spans_devices, index},
    {"one_hot(Tensor input, Int num_classes=-1)", "for each index, a row of zeros with a 1 there",
     0, one_hot},
};

}  // namespace ridgeline::ops
