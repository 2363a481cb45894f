#include "ridgeline/lab/measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lab/statistics.h"
#include "lab/timing/units.h"

namespace ridgeline::lab {

std::vector<double> Measurement::times() const {
  std::vector<double> each = raw_times;
  for (double& seconds : each) seconds /= number_per_run;
  return each;
}

double Measurement::median() const { return lab::median(times()); }

double Measurement::mean() const { return lab::mean(times()); }

double Measurement::iqr() const { return interquartile_range(times()); }

Measurement::Bounds Measurement::confidence_interval(double confidence) const {
  const Interval interval = median_interval(times(), confidence);
  return {interval.low, interval.high};
}

// PyTorch's rule: the 90% error of the middle half's mean. It also takes that error to be at least
// 25 ns, the noise of a Python call, which would leave a 20 ns C++ call with one digit.
int Measurement::significant_figures() const {
  std::vector<double> sorted = times();
  std::ranges::sort(sorted);
  const std::size_t count = sorted.size();
  const std::span middle(sorted.begin() + count / 4, sorted.begin() + (3 * count + 3) / 4);
  const double centre = lab::mean(middle);
  double squares = 0;
  for (const double seconds : middle) squares += (seconds - centre) * (seconds - centre);
  const double error = std::max(1.645 * std::sqrt(squares) / middle.size(), 25e-9 / number_per_run);
  const double digits = std::log10(median() / error);
  return digits >= 1 ? std::min(digits, 4.0) : 1;
}

std::string Measurement::warning() const {
  const double spread = iqr() / median();
  if (!(spread >= 0.1)) return "";
  return fmt::format("{}: the interquartile range is {:.0f}% of the median",
                     spread >= 0.25 ? "very noisy" : "noisy", 100 * spread);
}

std::string Measurement::title() const {
  const std::string& main = task_spec.label.empty() ? task_spec.stmt : task_spec.label;
  return task_spec.sub_label.empty() ? main : main + ": " + task_spec.sub_label;
}

std::vector<Measurement> Measurement::merge(std::span<const Measurement> measurements) {
  std::vector<Measurement> merged;
  for (const Measurement& one : measurements) {
    auto same = std::ranges::find(merged, one.task_spec, &Measurement::task_spec);
    if (same == merged.end()) same = merged.insert(same, {.task_spec = one.task_spec});
    std::ranges::copy(one.times(), std::back_inserter(same->raw_times));
  }
  return merged;
}

std::string to_string(const Measurement& measurement) {
  const TaskSpec& task = measurement.task_spec;
  std::string text;
  for (const std::string& line :
       {measurement.title(), task.description, task.setup.empty() ? "" : "setup: " + task.setup}) {
    if (!line.empty()) text += line + "\n";
  }
  const TimeUnit unit = unit_for(measurement.median());
  const auto show = [&](double seconds) {
    return fmt::format("{:.2f} {}", seconds / unit.seconds, unit.symbol);
  };
  text += "  median " + show(measurement.median());
  if (measurement.raw_times.size() >= 6) {
    const auto [low, high] = measurement.confidence_interval();
    text += fmt::format(" (95%: {} to {})", show(low), show(high));
  }
  if (measurement.raw_times.size() >= 4) text += ", IQR " + show(measurement.iqr());
  text += fmt::format("\n  blocks: {}, calls in each: {}, threads: {}",
                      measurement.raw_times.size(), measurement.number_per_run, task.num_threads);
  if (measurement.has_warnings()) text += "\n  " + measurement.warning();
  return text;
}

}  // namespace ridgeline::lab
