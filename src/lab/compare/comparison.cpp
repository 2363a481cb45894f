#include "lab/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "lab/compare/shift.h"
#include "lab/results/notes.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

// All times here are logarithms, so that a shift is a ratio.

/// With fewer cases than this, their scatter says too little about drift.
constexpr std::size_t cases_to_estimate_drift = 8;
/// Cases that scatter more than this, and than their own noise can explain, have probably changed.
constexpr double most_quiet_drift = 0.03;

/// The standard deviation of the bulk of a sample, from its median absolute deviation.
double spread(std::vector<double> sample) {
  const double middle = median(sample);
  for (double& value : sample) value = std::abs(value - middle);
  return 1.4826 * median(sample);
}

/// A case is taken to drift by at least this share of its noise. The fewer other cases there are to
/// learn from, the more is assumed.
double assumed_drift_share(std::size_t cases) {
  return std::max(1.0 / 3, 2 / std::sqrt(static_cast<double>(cases) + 6));
}

/// A case with times in both runs.
struct Evidence {
  CaseChange* change;
  std::vector<double> before;
  std::vector<double> after;
  double noise = std::hypot(spread(before), spread(after));  ///< of one repetition's change
  Shift shift{};
};

/// Rows of one name pair up in order.
std::vector<CaseChange> match(const Results& old_run, const Results& new_run) {
  std::vector<CaseChange> cases;
  std::map<std::string, std::deque<std::size_t>> unmatched;
  for (const Row& row : old_run.rows) {
    if (row.status == Status::skipped) continue;
    unmatched[row.full_name()].push_back(cases.size());
    cases.push_back({row.full_name(), &row});
  }
  for (const Row& row : new_run.rows) {
    if (row.status == Status::skipped) continue;
    std::deque<std::size_t>& waiting = unmatched[row.full_name()];
    if (waiting.empty()) {
      cases.push_back({row.full_name(), nullptr, &row});
    } else {
      cases[waiting.front()].new_row = &row;
      waiting.pop_front();
    }
  }
  return cases;
}

/// Undecided if it is up to the times.
Verdict verdict_by_status(const CaseChange& change) {
  const auto failed = [](const Row* row) {
    return row != nullptr && row->status == Status::failed;
  };
  if (change.new_row == nullptr) return Verdict::missing;
  if (failed(change.new_row)) {
    return failed(change.old_row) ? Verdict::still_failed : Verdict::newly_failed;
  }
  if (change.old_row == nullptr) return Verdict::added;
  return failed(change.old_row) ? Verdict::fixed : Verdict::undecided;
}

/// How much slower the roof's probes ran, in the same rounds as the case. Their code is the same in
/// both runs, so that is the machine's doing.
double machine_shift(const CaseChange& change) {
  const Row& before = *change.old_row;
  const Row& after = *change.new_row;
  const bool same_probes = before.working_set_bytes == after.working_set_bytes &&
                           before.bytes_read == after.bytes_read &&
                           before.bytes_written == after.bytes_written;
  const double shift = std::log(before.roof_bytes_per_second / after.roof_bytes_per_second);
  return same_probes && std::isfinite(shift) ? shift : 0;
}

/// Repetitions share their run's state, so they cannot show how runs differ. The other cases can:
/// drift is the scatter of their shifts beyond what their repetitions account for.
double estimate_drift(std::span<const Evidence> all, std::vector<std::string>& warnings) {
  std::vector<double> shifts;
  std::vector<double> noises;
  std::vector<double> variances;
  for (const Evidence& one : all) {
    shifts.push_back(one.shift.estimate);
    noises.push_back(one.noise);
    variances.push_back(one.noise * one.noise / std::min(one.before.size(), one.after.size()));
  }
  if (all.size() < cases_to_estimate_drift) return assumed_drift_share(all.size()) * median(noises);

  const double drift = std::sqrt(std::max(std::pow(spread(shifts), 2) - median(variances), 0.0));
  const double limit = std::max(most_quiet_drift, 2 * median(noises));
  if (drift <= limit) return drift;
  warnings.push_back(
      fmt::format("the cases' changes scatter by {:.1f}%, of which only {:.1f}% is taken for "
                  "drift; if the code "
                  "is the same, the machine is unsteady and --drift should be higher",
                  100 * drift, 100 * limit));
  return limit;
}

/// Widens the rank test's interval by `allowance` for drift and by the machine's own shift.
void judge(const Evidence& one, double allowance, double threshold) {
  CaseChange& change = *one.change;
  const auto [estimate, low, high] = one.shift;
  const double machine = machine_shift(change);
  change.ratio = std::exp(estimate);
  change.low = std::exp(estimate - std::hypot(estimate - low, allowance) - std::max(machine, 0.0));
  change.high =
      std::exp(estimate + std::hypot(high - estimate, allowance) - std::min(machine, 0.0));
  if (!one.shift.bounded()) return;
  change.verdict = Verdict::unchanged;
  if (change.low > 1 && change.ratio > 1 + threshold) change.verdict = Verdict::slower;
  if (change.high < 1 && change.ratio < 1 / (1 + threshold)) change.verdict = Verdict::faster;
}

void warn_of_common_shift(std::span<const Evidence> all, double threshold,
                          std::vector<std::string>& warnings) {
  if (all.size() < cases_to_estimate_drift) return;
  std::vector<double> shifts;
  for (const Evidence& one : all) shifts.push_back(one.shift.estimate);
  const double common = median(shifts);
  if (std::abs(common) <= std::log1p(threshold)) return;
  warnings.push_back(fmt::format(
      "the median case changed by {:+.1f}%: either code that most cases share did, or the machine",
      100 * std::expm1(common)));
}

}  // namespace

std::int64_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(cases, verdict, &CaseChange::verdict);
}

Comparison compare_runs(const Results& old_run, const Results& new_run,
                        const ComparisonOptions& options) {
  Comparison result{match(old_run, new_run)};
  const std::string differences = machine_differences(old_run.machine, new_run.machine);
  if (!differences.empty()) result.warnings.push_back("the machines differ: " + differences);
  if (old_run.interrupted) result.warnings.emplace_back("the old run is incomplete");
  if (new_run.interrupted) result.warnings.emplace_back("the new run is incomplete");

  std::vector<Evidence> all;
  for (CaseChange& change : result.cases) {
    change.verdict = verdict_by_status(change);
    if (change.verdict != Verdict::undecided) continue;
    Evidence one{&change, log_times(*change.old_row), log_times(*change.new_row)};
    if (!one.before.empty() && !one.after.empty()) all.push_back(std::move(one));
  }
  const auto count = static_cast<double>(std::max<std::size_t>(all.size(), 1));
  const double alpha = options.alpha / count;
  result.repetitions_needed = repetitions_needed(alpha);
  if (all.empty()) return result;

  for (Evidence& one : all) one.shift = estimate_shift(one.before, one.after, alpha);
  result.drift = options.drift ? *options.drift : estimate_drift(all, result.warnings);
  // An estimated drift is itself uncertain. Its estimator is worth about 0.37 of its cases.
  const double freedom = options.drift ? INFINITY : 5 + 0.37 * count;
  const double deviations = upper_t_quantile(alpha / 2, freedom);
  for (const Evidence& one : all) {
    const double least = options.drift ? 0 : assumed_drift_share(all.size()) * one.noise;
    judge(one, deviations * std::max(result.drift, least), options.threshold);
  }
  warn_of_common_shift(all, options.threshold, result.warnings);
  return result;
}

}  // namespace ridgeline::lab
