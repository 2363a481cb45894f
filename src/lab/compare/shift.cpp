#include "lab/compare/shift.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <limits>

#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// How many values of Mann and Whitney's U, from 0 up, together have a probability of at most
/// `tail` when samples of n and m values come from one distribution.
std::size_t rejected_values(std::size_t n, std::size_t m, double tail) {
  const auto pairs = static_cast<double>(n * m);
  if (std::min(n, m) > 40) {
    const double deviation = std::sqrt(pairs * static_cast<double>(n + m + 1) / 12);
    const double edge = pairs / 2 - upper_t_quantile(tail, infinity) * deviation;
    return static_cast<std::size_t>(std::max(edge + 0.5, 0.0));
  }
  if (n > m) std::swap(n, m);

  // The orderings with each U are counted by the coefficients of a Gaussian binomial: the product
  // over i from 1 to n of (1 - q^(m + i)) / (1 - q^i).
  std::vector<double> counts(n * m / 2 + 1);
  counts[0] = 1;
  double orderings = 1;
  for (std::size_t i = 1; i <= n; ++i) {
    for (std::size_t u = counts.size(); u-- > m + i;) counts[u] -= counts[u - m - i];
    for (std::size_t u = i; u < counts.size(); ++u) counts[u] += counts[u - i];
    orderings = orderings * static_cast<double>(m + i) / static_cast<double>(i);
  }
  std::size_t rejected = 0;
  double sum = counts[0];
  while (sum <= tail * orderings && ++rejected < counts.size()) sum += counts[rejected];
  return rejected;
}

}  // namespace

Shift estimate_shift(std::span<const double> from, std::span<const double> to, double alpha) {
  std::vector<double> differences;
  differences.reserve(from.size() * to.size());
  for (const double a : from) {
    for (const double b : to) differences.push_back(b - a);
  }
  std::ranges::sort(differences);
  const std::size_t count = differences.size();
  const double middle = (differences[(count - 1) / 2] + differences[count / 2]) / 2;
  const std::size_t rejected = rejected_values(from.size(), to.size(), alpha / 2);
  if (rejected == 0) return {middle, -infinity, infinity};
  return {middle, differences[rejected - 1], differences[count - rejected]};
}

std::optional<Shift> log_speedup(const Row& row, const Row& baseline) {
  constexpr double alpha = 0.05;
  const std::vector<double> own = log_times(row);
  const std::vector<double> other = log_times(baseline);
  if (own.empty() || other.empty()) return {};
  if (own.size() == other.size()) {
    std::vector<double> differences(own.size());
    std::ranges::transform(other, own, differences.begin(), std::minus());
    const Interval interval = median_interval(differences, 1 - alpha);
    if (interval.confidence >= 1 - alpha) {
      return Shift{median(differences), interval.low, interval.high};
    }
  }
  return estimate_shift(own, other, alpha);
}

int repetitions_needed(double alpha) {
  int count = 1;
  while (rejected_values(count, count, alpha / 2) == 0) ++count;
  return count;
}

std::vector<double> log_times(const Row& row) {
  if (!row.timed()) return {};
  std::vector<double> logarithms;
  for (const double time : row.times) {
    if (time > 0 && std::isfinite(time)) logarithms.push_back(std::log(time));
  }
  constexpr std::size_t most = 256;
  if (logarithms.size() <= most) return logarithms;
  std::vector<double> batches(most);
  const auto start = [&](std::size_t batch) {
    return logarithms.data() + batch * logarithms.size() / most;
  };
  for (std::size_t i = 0; i < most; ++i) batches[i] = median({start(i), start(i + 1)});
  return batches;
}

double upper_t_quantile(double probability, double degrees_of_freedom) {
  return boost::math::quantile(
      complement(boost::math::students_t(degrees_of_freedom), probability));
}

}  // namespace ridgeline::lab
