// Comparing tensors.
#pragma once

#include <optional>

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// Floating-point elements agree if |actual - expected| <= absolute + relative * |expected|, or if
/// both are NaN. Other elements must be equal.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// The same bits, so that 0 differs from -0. NaN still agrees with any NaN.
inline constexpr Tolerance exact{};

/// Throws RuntimeError if the sizes, dtypes or elements differ, and says where. Strides may differ.
/// The default tolerance follows the dtype and the size of the expected values: see docs/lab.md.
void check_close(const Tensor& actual, const Tensor& expected,
                 std::optional<Tolerance> tolerance = {});

}  // namespace ridgeline::lab
