#include "lab/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>

#include "lab/results/notes.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

// All times here are logarithms, so that a shift is a ratio.

/// With fewer cases than this, their scatter says too little about drift.
constexpr std::size_t cases_to_estimate_drift = 8;
/// Cases that scatter more than this, and than their own noise can explain, have probably changed.
constexpr double most_quiet_drift = 0.03;
/// Even a busy shared machine changes its speed by less than this.
constexpr double most_drift_factor = 3;
/// A case that looks slower than this is never called unchanged, however wide its interval.
constexpr double most_unchanged_ratio = 2;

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
  const auto failed = [](const Row* row) { return row != nullptr && row->failed(); };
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
                  "drift; if the code is the same, the machine is unsteady and --drift should be "
                  "higher",
                  100 * drift, 100 * limit));
  return limit;
}

/// Widens the rank test's interval by `allowance` for drift and by the machine's own shift.
void judge(const Evidence& one, double allowance, double threshold) {
  CaseChange& change = *one.change;
  const auto [estimate, low, high] = one.shift;
  const double machine = machine_shift(change);
  const Shift widened{estimate,
                      estimate - std::hypot(estimate - low, allowance) - std::max(machine, 0.0),
                      estimate + std::hypot(high - estimate, allowance) - std::min(machine, 0.0)};
  change.record(widened, one.shift.bounded() ? verdict_of(widened, threshold) : Verdict::undecided);
  if (change.verdict == Verdict::slower || change.verdict == Verdict::faster) return;

  // However few the samples, a wide gap between the two runs' is a verdict.
  const auto [least_before, most_before] = std::ranges::minmax(one.before);
  const auto [least_after, most_after] = std::ranges::minmax(one.after);
  const Shift gap{estimate, least_after - most_before - std::max(machine, 0.0),
                  most_after - least_before - std::min(machine, 0.0)};
  if (std::max(gap.low, -gap.high) > std::log(most_drift_factor))
    change.record(gap, verdict_of(gap, threshold));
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

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 9> names = {"slower",    "faster",      "unchanged",
                                                     "undecided", "newly fails", "still fails",
                                                     "fixed",     "missing",     "added"};
  return names.at(static_cast<std::size_t>(verdict));
}

Verdict verdict_of(Shift shift, double threshold) {
  if (shift.low > 0 && shift.estimate > std::log1p(threshold)) return Verdict::slower;
  if (shift.high < 0 && -shift.estimate > std::log1p(threshold)) return Verdict::faster;
  return shift.estimate > std::log(most_unchanged_ratio) ? Verdict::undecided : Verdict::unchanged;
}

void CaseChange::record(Shift shift, Verdict judged) {
  ratio = std::exp(shift.estimate);
  low = std::exp(shift.low);
  high = std::exp(shift.high);
  verdict = judged;
}

std::optional<std::string> Comparison::lack_of_verdict() const {
  const char* const too_few = pairs ? "the time was up after too few pairs of processes"
                                    : "there are too few repetitions for their noise";
  if (unmeasured > 0) return fmt::format("the time was up before {} cases had run", unmeasured);
  if (count(Verdict::faster) + count(Verdict::unchanged) == 0)
    return count(Verdict::undecided) > 0 ? too_few : "no case has times in both";
  for (const CaseChange& change : cases) {
    if (change.verdict != Verdict::undecided || change.ratio <= 1 + threshold) continue;
    return fmt::format("{} looks {:.0f}% slower, and {}", printable(change.name),
                       100 * (change.ratio - 1), too_few);
  }
  return {};
}

Comparison match_runs(const Results& old_run, const Results& new_run, double threshold) {
  Comparison result{&old_run, &new_run, threshold, match(old_run, new_run)};
  for (CaseChange& change : result.cases) change.verdict = verdict_by_status(change);
  if (const std::string text = machine_differences(old_run.machine, new_run.machine); !text.empty())
    result.warnings.push_back("the machines differ: " + text);
  if (const std::string text = version_differences(old_run, new_run); !text.empty())
    result.warnings.push_back("the libraries' versions differ: " + text);
  if (old_run.interrupted) result.warnings.emplace_back("the old run is incomplete");
  if (new_run.interrupted) result.warnings.emplace_back("the new run is incomplete");
  const auto has_lost_check = [](const CaseChange& change) {
    return change.verdict == Verdict::undecided && change.old_row->status == Status::verified &&
           change.new_row->status == Status::unverified;
  };
  if (const auto lost = std::ranges::find_if(result.cases, has_lost_check);
      lost != result.cases.end()) {
    result.warnings.push_back(fmt::format("{} of the rows, such as {}, are no longer verified",
                                          std::ranges::count_if(result.cases, has_lost_check),
                                          printable(lost->name)));
  }
  return result;
}

Comparison compare_runs(const Results& old_run, const Results& new_run,
                        const ComparisonOptions& options) {
  Comparison result = match_runs(old_run, new_run, options.threshold);
  std::vector<Evidence> all;
  for (CaseChange& change : result.cases) {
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
