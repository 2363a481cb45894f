// How far one sample lies above another, by ranks.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

struct Shift {
  double estimate = 0;
  double low = 0;
  double high = 0;

  /// False if the samples were too small for any interval at the level asked for.
  bool bounded() const { return std::isfinite(low); }
};

/// The median of all differences `to - from` (Hodges and Lehmann), and the shifts that a two-sided
/// Mann-Whitney test at level `alpha` does not reject. Neither sample may be empty.
Shift estimate_shift(std::span<const double> from, std::span<const double> to, double alpha);

/// The logarithm of the baseline's time over the row's, with a 95% interval, if both have times.
/// Rows with as many rounds, six or more, are compared round by round, which cancels drift.
std::optional<Shift> log_speedup(const Row& row, const Row& baseline);

/// The least size of two equal samples that gives a bounded interval.
int repetitions_needed(double alpha);

/// The logarithms of a timed row's positive, finite times. Very many become the medians of a few
/// hundred consecutive batches, which bounds the number of differences.
std::vector<double> log_times(const Row& row);

/// The value that Student's t exceeds with this probability.
double upper_t_quantile(double probability, double degrees_of_freedom);

}  // namespace ridgeline::lab
