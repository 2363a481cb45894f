#include "lab/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

namespace ridgeline::lab {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Empty if a value is NaN, since then there is no order.
std::vector<double> sorted(std::span<const double> sample) {
  if (std::ranges::any_of(sample, [](double value) { return std::isnan(value); })) return {};
  std::vector<double> values(sample.begin(), sample.end());
  std::ranges::sort(values);
  return values;
}

double quantile_of_sorted(const std::vector<double>& values, double q) {
  if (values.empty()) return nan;
  const double place = q * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const double fraction = place - static_cast<double>(below);
  return fraction == 0 ? values[below] : std::lerp(values[below], values[below + 1], fraction);
}

}  // namespace

double quantile(std::span<const double> sample, double q) {
  return quantile_of_sorted(sorted(sample), std::clamp(q, 0.0, 1.0));
}

double median(std::span<const double> sample) { return quantile(sample, 0.5); }

double interquartile_range(std::span<const double> sample) {
  const std::vector<double> values = sorted(sample);
  return quantile_of_sorted(values, 0.75) - quantile_of_sorted(values, 0.25);
}

double mean(std::span<const double> sample) {
  if (sample.empty()) return nan;
  return std::accumulate(sample.begin(), sample.end(), 0.0) / static_cast<double>(sample.size());
}

double geometric_mean(std::span<const double> sample) {
  std::vector<double> logarithms(sample.size());
  std::ranges::transform(sample, logarithms.begin(), [](double value) { return std::log(value); });
  return std::exp(mean(logarithms));
}

Interval median_interval(std::span<const double> sample, double confidence) {
  const std::vector<double> values = sorted(sample);
  if (values.empty()) return {nan, nan, 0};

  // The count of values below the median is binomial. Dropping `dropped` values at each end misses
  // the median when that count, or the count above it, is at most `dropped`.
  const auto n = static_cast<double>(values.size());
  double log_term = -n * std::numbers::ln2;
  double tail = std::exp(log_term);
  std::size_t dropped = 0;
  while (2 * (dropped + 1) < values.size()) {
    const auto k = static_cast<double>(dropped);
    log_term += std::log((n - k) / (k + 1));
    const double wider_tail = tail + std::exp(log_term);
    if (1 - 2 * wider_tail < confidence) break;
    tail = wider_tail;
    ++dropped;
  }
  return {values[dropped], values[values.size() - 1 - dropped], 1 - 2 * tail};
}

}  // namespace ridgeline::lab
