// Judging a row from pairs of processes. docs/results.md gives the method and its error rates.
#pragma once

#include <span>

#include "lab/compare/comparison.h"
#include "lab/compare/shift.h"

namespace ridgeline::lab {

/// A process keeps its placement in memory through all its turns, so no number of turns can stand
/// in for more processes.
inline constexpr std::size_t fewest_pairs = 5;
/// Five pairs can pass within one disturbance of the machine, so a verdict on them stands only if
/// the time is up.
inline constexpr std::size_t pairs_to_finish = 10;

struct PairedVerdict {
  Shift shift;
  Verdict verdict = Verdict::undecided;
  /// More pairs are unlikely to change it: a change is shown, or twice the threshold is ruled out.
  bool is_final = false;
};

/// `shifts` has the logarithm of the new time over the old in each pair, of which there is at least
/// one. It may be asked again after every pair. `rows` share the chance of a false alarm.
PairedVerdict judge_pairs(std::span<const double> shifts, std::size_t rows,
                          const ComparisonOptions& options);

}  // namespace ridgeline::lab
