// What the files of this folder write their operators with.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "core/plain.h"
#include "core/views.h"
#include "ops/pointwise.h"
#include "ops/reshaping.h"
#include "ops/statistics.h"

namespace ridgeline::ops {

using enum Promote;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The dtype in which an operator computes on `input`. Throws TypeError unless that is floating.
inline DType floating_compute_dtype(const Call& call, const TensorValue& input) {
  return core::compute_dtype(promoted(call, input.dtype, only_floats));
}

/// Two partial results of a reduction as one.
inline Element merged(Reduction reduction, Element a, Element b) {
  if (reduction == Reduction::sum || reduction == Reduction::signed_sum) return a + b;
  if (reduction == Reduction::product) return a * b;
  if (reduction == Reduction::minimum) return minimum(a, b);
  const Element high = maximum(a, b);
  if (reduction == Reduction::maximum) return high;
  const Element gap = minimum(a, b) - high;
  return select(is_nan(gap), high, high + log1p(exp(gap)));
}

/// Throws ValueError unless the argument of that name has the shape.
inline void require_shape(const TensorValue& tensor, const Dims& sizes, std::string_view name) {
  if (tensor.layout.sizes != sizes)
    fail<ValueError>("{} has shape {}, but must have shape {}", name,
                     to_string(tensor.layout.sizes), to_string(sizes));
}

/// Follows the options that all of PyTorch's factories take, but for the dtype.
inline void place_as_factory(Call& call) {
  if (call.flag("layout")) fail<ValueError>("only the strided layout is supported");
  call.place_like("device");
  if (call.flag("pin_memory")) fail<ValueError>("pinned memory is not supported");
}

}  // namespace ridgeline::ops
