// Views of a value that is being lowered, for operators that are made of several statements.
#pragma once

#include "core/views.h"
#include "ops/call.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

inline TensorValue with_layout(const TensorValue& tensor, Layout layout) {
  return {tensor.buffer, tensor.dtype, std::move(layout)};
}

/// The tensor must broadcast to `sizes`.
inline TensorValue expanded(const TensorValue& tensor, const Dims& sizes) {
  return with_layout(tensor,
                     {sizes, broadcast_strides(tensor.layout, sizes), tensor.layout.offset});
}

/// Each dimension that is broadcast gets the size 1.
inline TensorValue without_repeats(TensorValue tensor) {
  for (std::int64_t d = 0; d < tensor.layout.rank(); ++d) {
    if (tensor.layout.strides[d] == 0 && tensor.layout.sizes[d] > 1) tensor.layout.sizes[d] = 1;
  }
  return tensor;
}

/// `count` indices along `dim`, from `start` on, at a `step` that may be zero or negative.
inline TensorValue stepped(TensorValue tensor, std::int64_t dim, std::int64_t start,
                           std::int64_t count, std::int64_t step = 1) {
  tensor.layout.offset += start * tensor.layout.strides[dim];
  tensor.layout.sizes[dim] = count;
  tensor.layout.strides[dim] *= count > 1 ? step : 1;
  return tensor;
}

inline TensorValue moved_last(TensorValue tensor, std::int64_t dim) {
  for (Dims* const it : {&tensor.layout.sizes, &tensor.layout.strides})
    std::rotate(it->begin() + dim, it->begin() + dim + 1, it->end());
  return tensor;
}

/// A 0-dim tensor gets one dimension.
inline TensorValue at_least_1d(const TensorValue& tensor) {
  return tensor.layout.rank() > 0 ? tensor : expanded(tensor, {1});
}

/// A tensor of one dimension as one of `rank`, in which that is `dim`.
inline TensorValue laid_along(const TensorValue& vector, std::int64_t dim, std::int64_t rank) {
  Layout layout{Dims(rank, 1), Dims(rank, 0), vector.layout.offset};
  layout.sizes[dim] = vector.layout.sizes[0];
  layout.strides[dim] = vector.layout.strides[0];
  return with_layout(vector, std::move(layout));
}

/// A view where the strides allow one, and otherwise a copy.
inline TensorValue reshaped(Call& call, const TensorValue& tensor, const Dims& sizes) {
  if (std::optional<Layout> layout = core::try_view(tensor.layout, sizes))
    return with_layout(tensor, std::move(*layout));
  return with_layout(call.copy(tensor, core::contiguous_layout(tensor.layout.sizes), tensor.dtype),
                     core::contiguous_layout(sizes));
}

/// The last `count` dimensions as one.
inline TensorValue flatten_last(Call& call, const TensorValue& tensor, std::int64_t count) {
  const Dims& all = tensor.layout.sizes;
  Dims sizes(all.begin(), all.end() - count);
  sizes.push_back(core::numel(Dims(all.end() - count, all.end())));
  return reshaped(call, tensor, sizes);
}

inline TensorValue flattened(Call& call, const TensorValue& tensor) {
  return flatten_last(call, tensor, tensor.layout.rank());
}

/// Each element `times` times in a row along `dim`, in the tensor's own order in memory.
inline TensorValue repeated(Call& call, const TensorValue& tensor, std::int64_t dim,
                            std::int64_t times) {
  Dims sizes = tensor.layout.sizes;
  sizes[dim] *= times;
  TensorValue result = call.allocate(in_order_of(tensor.layout, sizes), tensor.dtype);
  TensorValue target = stepped(result, dim, 0, tensor.layout.sizes[dim], times);
  target.layout.sizes.push_back(times);
  target.layout.strides.push_back(result.layout.strides[dim]);
  call.assign(target, with_layout(tensor, core::unsqueeze(tensor.layout, -1)));
  return result;
}

}  // namespace ridgeline::ops
