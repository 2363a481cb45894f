// How far a result may lie from the reference's when the author does not say.
#pragma once

#include "ridgeline/lab/check.h"

namespace ridgeline::lab {

/// For values that were computed in the dtype `precision`. The absolute part shrinks with them, so
/// that small results are held to their own digits.
Tolerance default_tolerance(const Tensor& expected, DType precision);

/// The most that the absolute part may grow to, for a result that rounding is seen to move.
double widest_absolute_tolerance(const Tensor& expected, DType precision);

}  // namespace ridgeline::lab
