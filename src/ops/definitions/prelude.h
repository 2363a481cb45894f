// What the files of this folder write their operators with.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "core/promotion.h"
#include "core/views.h"
#include "ops/number_functions.h"
#include "ops/pointwise.h"
#include "ops/reduce.h"

namespace ridgeline::ops {

using enum Promote;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The dtype in which an operator computes on `input`. Throws TypeError unless that is floating.
inline DType floating_compute_dtype(const Call& call, const TensorValue& input) {
  return core::compute_dtype(promoted(call, input.dtype, only_floats));
}

inline TensorValue with_layout(const TensorValue& tensor, Layout layout) {
  return {tensor.buffer, tensor.dtype, std::move(layout)};
}

inline Element square_distance(Element x, Element from) {
  const Element distance = x - from;
  return distance * distance;
}

}  // namespace ridgeline::ops
