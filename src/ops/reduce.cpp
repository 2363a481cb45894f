#include "ops/reduce.h"

#include "ir/combiner.h"
#include "ops/pointwise.h"

namespace ridgeline::ops {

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
  DType element = selected_dtype(dtype);
  if (!selects && !is_floating_point(dtype)) element = DType::int64;
  const DType combined = !selects && is_floating_point(dtype) ? DType::float64 : element;
  if (core::numel(input_.sizes) == 0) {
    return call_.assign(per_result(combined), Number{ir::combiner_for(kind, combined).identity});
  }
  Chunks::Term term{values, dtype, element};
  do {
    const Chunks chunks(call_, term.source.layout, dims_);
    const TensorValue result = chunks.allocate(combined);
    for (const Chunks::Part& part : chunks.parts()) chunks.reduce(part, kind, term, result);
    term = {result, combined, combined};
  } while (term.source.layout.sizes != result_sizes());
  return term.source;
}

std::optional<Chunks> Reducer::first_of_several_steps() const {
  if (core::numel(input_.sizes) == 0) return std::nullopt;
  Chunks chunks(call_, input_, dims_);
  return chunks.sizes() != result_sizes() ? std::optional(std::move(chunks)) : std::nullopt;
}

}  // namespace ridgeline::ops
