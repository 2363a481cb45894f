// Judging one run against another. docs/results.md gives the method and its error rates.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
  undecided,  ///< too few repetitions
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
};

struct Comparison {
  std::vector<CaseChange> cases{};
  std::vector<std::string> warnings{};
  double drift = 0;
  int repetitions_needed = 0;

  std::int64_t count(Verdict verdict) const;
  bool regressed() const { return count(Verdict::slower) + count(Verdict::newly_failed) > 0; }
};

/// It points into both runs.
Comparison compare_runs(const Results& old_run, const Results& new_run,
                        const ComparisonOptions& options = {});

/// The table and the summary, for a terminal. Without `all`, unchanged cases are only counted.
std::string comparison_text(const Comparison& comparison, bool all);

}  // namespace ridgeline::lab
