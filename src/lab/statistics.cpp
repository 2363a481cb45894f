#include "lab/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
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
  const boost::math::binomial below(static_cast<double>(values.size()), 0.5);
  const auto coverage = [&](std::size_t dropped) { return 1 - 2 * cdf(below, dropped); };
  const auto choices = std::views::iota(std::size_t{1}, (values.size() + 1) / 2);
  const auto too_many = std::ranges::partition_point(
      choices, [&](std::size_t dropped) { return coverage(dropped) >= confidence; });
  const auto dropped = static_cast<std::size_t>(too_many - choices.begin());
  return {values[dropped], values[values.size() - 1 - dropped], coverage(dropped)};
}

}  // namespace ridgeline::lab
