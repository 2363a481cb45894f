// Summaries of samples. None needs sorted input, and each gives NaN for an empty sample.
#pragma once

#include <span>

namespace ridgeline::lab {

/// Interpolates linearly between order statistics, as `numpy.quantile` does. `q` is in [0, 1].
double quantile(std::span<const double> sample, double q);
double median(std::span<const double> sample);
double interquartile_range(std::span<const double> sample);
double mean(std::span<const double> sample);
double geometric_mean(std::span<const double> sample);

struct Interval {
  double low = 0;
  double high = 0;
  /// The chance that such an interval holds the true value.
  double confidence = 0;
};

/// The narrowest symmetric pair of order statistics that holds the median with at least this
/// confidence, whatever the distribution. A sample too small for that (under 6 values at 95%) gives
/// its whole range, with the lower confidence that this has.
Interval median_interval(std::span<const double> sample, double confidence = 0.95);

}  // namespace ridgeline::lab
