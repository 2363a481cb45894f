// Reductions that need an earlier one's result at every element. Where they can, they do
// both on each chunk while it is cached.
#pragma once

#include "ops/reduce.h"

namespace ridgeline::ops {

inline Element square_distance(Element x, Element from) {
  const Element distance = x - from;
  return distance * distance;
}

/// Both are float64.
struct Spread {
  TensorValue mean;
  TensorValue squares;  ///< the sum of the squared distances from it
};
/// A large mean costs it no accuracy. To keep that so in float64, such an input is read twice.
Spread spread_of(Call& call, Reducer& reducer, const TensorValue& input);

/// The sum of exp(input) is `sum * exp(shift)`.
struct ShiftedSum {
  TensorValue shift;  ///< the greatest element, or 0 if that is infinite
  TensorValue sum;
};
ShiftedSum sum_of_exponentials(Call& call, Reducer& reducer, const TensorValue& input, DType dtype);

struct Extreme {
  TensorValue value;
  TensorValue index;  ///< the least that holds it, or NaN; row-major if all dimensions are reduced
};
/// `which` is the minimum or the maximum, over one dimension or all. There must be elements.
Extreme find_extreme(Call& call, Reducer& reducer, const TensorValue& input, DimSet dims,
                     Reduction which);

}  // namespace ridgeline::ops
