#include "lab/compare/pairs.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

/// Each look at the interval is another chance of a false alarm. Successive looks share most of
/// their pairs, so in simulations all of them count for about this many.
constexpr double looks = 4;

/// The mean without the highest and the lowest fifth, with Tukey and McLaughlin's interval. A
/// process that is slow throughout would otherwise hide any change.
Shift trimmed_mean(std::span<const double> sample, double alpha) {
  std::vector<double> values(sample.begin(), sample.end());
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const std::size_t trimmed = count / 5;
  const std::span<const double> kept = std::span(values).subspan(trimmed, count - 2 * trimmed);
  const double estimate = mean(kept);
  if (count < fewest_pairs) return {estimate, -INFINITY, INFINITY};

  const double low = kept.front();
  const double high = kept.back();
  for (double& value : values) value = std::clamp(value, low, high);
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  const auto freedom = static_cast<double>(kept.size() - 1);
  const double margin =
      upper_t_quantile(alpha / 2, freedom) * std::sqrt(squares / freedom / (freedom + 1));
  return {estimate, estimate - margin, estimate + margin};
}

}  // namespace

PairedVerdict judge_pairs(std::span<const double> shifts, std::size_t rows,
                          const ComparisonOptions& options) {
  PairedVerdict judged{trimmed_mean(shifts, options.alpha / looks / rows)};
  const auto [estimate, low, high] = judged.shift;
  if (!judged.shift.bounded()) return judged;
  judged.verdict = verdict_of(judged.shift, options.threshold);
  if (shifts.size() < pairs_to_finish) return judged;
  const double ruled_out = 2 * std::log1p(options.threshold);
  judged.is_final = judged.verdict == Verdict::slower || judged.verdict == Verdict::faster ||
                    (std::max(-low, high) < ruled_out && std::abs(estimate) < ruled_out / 2);
  return judged;
}

}  // namespace ridgeline::lab
