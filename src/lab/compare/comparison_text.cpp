#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lab/compare/comparison.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

constexpr std::array<std::string_view, 9> verdict_names = {
    "slower",      "faster", "unchanged", "undecided", "newly fails",
    "still fails", "fixed",  "missing",   "added"};

constexpr std::string_view columns = "{:<11} {:>9} {:>9} {:>8}  {:<20} {}\n";

std::string percent(double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); }

std::string line(const CaseChange& change) {
  const auto time = [](const Row* row) {
    return row != nullptr ? time_text(row->median_seconds()) : "";
  };
  std::string name = change.name;
  if (change.new_row != nullptr && change.new_row->status == Status::failed) {
    name += ": " + change.new_row->message;
  }
  return fmt::format(
      columns, verdict_names.at(static_cast<std::size_t>(change.verdict)), time(change.old_row),
      time(change.new_row), change.ratio > 0 ? percent(change.ratio) : "",
      change.low > 0 ? percent(change.low) + " to " + percent(change.high) : "", printable(name));
}

std::string summary(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    const auto verdict = static_cast<Verdict>(i);
    if (comparison.count(verdict) > 0 || verdict <= Verdict::unchanged) {
      counts.push_back(fmt::format("{} {}", comparison.count(verdict), verdict_names.at(i)));
    }
  }
  std::string text = fmt::format("{}\n", fmt::join(counts, ", "));

  std::vector<double> ratios;
  std::vector<double> margins;
  for (const CaseChange& change : comparison.cases) {
    if (change.ratio > 0) ratios.push_back(change.ratio);
    if (change.low > 0) margins.push_back(change.ratio / change.low);
  }
  if (!margins.empty()) {
    text += fmt::format(
        "Geometric mean {}. Drift between runs {:.1f}%. Noise and drift can hide {} in a typical "
        "case.\n",
        percent(geometric_mean(ratios)), 100 * comparison.drift, percent(median(margins)));
  }
  if (comparison.count(Verdict::undecided) > 0) {
    text += fmt::format(
        "Undecided cases have too few repetitions for any verdict: with this many cases, each run "
        "needs {}.\n",
        comparison.repetitions_needed);
  }
  return text;
}

}  // namespace

std::string comparison_text(const Comparison& comparison, bool all) {
  std::vector<CaseChange> shown = comparison.cases;
  std::erase_if(shown,
                [&](const CaseChange& c) { return !all && c.verdict == Verdict::unchanged; });
  std::ranges::stable_sort(shown, {}, [](const CaseChange& change) {
    return std::pair(change.verdict, change.ratio > 0 ? -std::abs(std::log(change.ratio)) : 0);
  });
  if (shown.empty()) return summary(comparison);
  std::string text = fmt::format(columns, "verdict", "old", "new", "change", "interval", "case");
  for (const CaseChange& change : shown) text += line(change);
  return text + '\n' + summary(comparison);
}

}  // namespace ridgeline::lab
