#include "lab/cases/tolerance.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "lab/cases/elements.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

struct Bounds {
  double relative = 0;
  double absolute = 0;  ///< for results of about 1, as in `torch.testing.assert_close`
  /// The absolute part is at most this share of the mean magnitude. It is less than the rounding of
  /// the next narrower dtype, and in float32 more than the error of a plain sum of a million
  /// values.
  double share = 0;
  double least = 0;  ///< the spacing of subnormal values, where results come near them
};

Bounds bounds_for(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return {1e-3, 1e-5, 1e-3, 0x1p-24};
    case DType::bfloat16:
      return {1.6e-2, 1e-5, 1.6e-2};
    case DType::float32:
      return {1.3e-6, 1e-5, 1e-4};
    case DType::float64:
      return {1e-8, 1e-7, 1e-8};
    default:
      return {};
  }
}

}  // namespace

Tolerance default_tolerance(const Tensor& expected, DType precision) {
  const Bounds bounds = bounds_for(precision);
  if (bounds.relative == 0) return exact;
  double sum = 0;
  for_each_value(expected,
                 [&](double value) { sum += std::isfinite(value) ? std::abs(value) : 0; });
  if (sum == 0) return {bounds.relative, bounds.absolute};  // Zeros give no scale.
  return {bounds.relative,
          std::clamp(bounds.share * sum / expected.numel(), bounds.least, bounds.absolute)};
}

double widest_absolute_tolerance(const Tensor& expected, DType precision) {
  // The median, since a few huge values must not excuse errors in all the others.
  std::vector<double> magnitudes;
  for_each_value(sample_of(expected), [&](double value) {
    if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
  });
  const Bounds bounds = bounds_for(precision);
  const double typical = std::max(0.0, median(magnitudes));
  // In a half type, one rounding of a typical value is already more than the absolute bound.
  return itemsize(precision) == 2 ? 2 * bounds.relative * typical
                                  : bounds.absolute * std::max(1.0, typical);
}

}  // namespace ridgeline::lab
