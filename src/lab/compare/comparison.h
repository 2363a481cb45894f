// Judging one run against another. docs/results.md gives the method and its error rates.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/compare/shift.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

struct ComparisonOptions {
  /// A smaller change is no change, however certain. 0.02 is 2%.
  double threshold = 0.02;
  /// The chance of any false alarm in a whole comparison.
  double alpha = 0.05;
  /// The standard deviation of a case's change between two runs of the same code. If absent, it is
  /// estimated from the two runs.
  std::optional<double> drift{};
};

enum class Verdict : std::uint8_t {
  slower,
  faster,
  unchanged,
  undecided,  ///< too few samples, or a large slowdown that noise could explain
  newly_failed,
  still_failed,
  fixed,
  missing,  ///< absent or skipped in the new run
  added,
};

struct CaseChange {
  std::string name;
  const Row* old_row = nullptr;
  const Row* new_row = nullptr;
  Verdict verdict = Verdict::undecided;
  /// The new time over the old, and the ratios that noise and drift cannot rule out.
  double ratio = 0;
  double low = 0;
  double high = 0;

  /// The shift is a logarithm.
  void record(Shift shift, Verdict judged);
};

/// "slower", "newly fails" and so on.
std::string_view name(Verdict verdict);

/// Slower or faster if the interval leaves out 0 and the change is over the threshold.
Verdict verdict_of(Shift shift, double threshold);

/// It points into both runs.
struct Comparison {
  const Results* old_run = nullptr;
  const Results* new_run = nullptr;
  double threshold = 0;
  std::vector<CaseChange> cases{};
  std::vector<std::string> warnings{};
  // For two files.
  double drift = 0;
  int repetitions_needed = 0;
  // For two commands.
  std::optional<int> pairs{};  ///< of processes
  double seconds = 0;
  std::int64_t unmeasured = 0;  ///< cases that the time limit left out

  std::int64_t count(Verdict verdict) const;
  bool regressed() const { return count(Verdict::slower) + count(Verdict::newly_failed) > 0; }
  /// Why a comparison that shows no regression must not pass either, if it must not.
  std::optional<std::string> lack_of_verdict() const;
};

/// Pairs the rows, and gives the verdicts that follow from their statuses. The rest are undecided.
Comparison match_runs(const Results& old_run, const Results& new_run, double threshold);

Comparison compare_runs(const Results& old_run, const Results& new_run,
                        const ComparisonOptions& options = {});

}  // namespace ridgeline::lab
