// Tensors that are put together from runs of another's indices, as by `pad` and `roll`. Each run is
// a plain copy, so no loop tests a bound, and passes/split_at_joins.h fuses readers with them.
#pragma once

#include <functional>
#include <vector>

#include "ops/call.h"

namespace ridgeline::ops {

/// `count` indices of the result from `to` on, which are those of the source from `from` on.
struct Segment {
  std::int64_t to;
  std::int64_t count;
  std::int64_t from;
  std::int64_t step = 1;  ///< in the source: 1, 0 or -1
};
using Segments = std::vector<Segment>;

/// Calls `visit(part of result, part of source)` for each choice of one segment in each dimension.
/// A dimension with no segments is taken whole. The first call has the first segment of each.
void for_each_part(const TensorValue& result, const TensorValue& source,
                   std::span<const Segments> by_dim,
                   const std::function<void(const TensorValue&, const TensorValue&)>& visit);

/// A new tensor of `layout`, which has `before[d]` fillers and then the input, for as far as there
/// is room. A negative count cuts the input's start.
TensorValue pad_with(Call& call, TensorValue input, Ints before, Layout layout,
                     const Value& filler);

}  // namespace ridgeline::ops
