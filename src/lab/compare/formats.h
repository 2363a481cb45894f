// A comparison as text.
#pragma once

#include <string>
#include <vector>

#include "lab/compare/comparison.h"

namespace ridgeline::lab {

/// The table and the summary, for a terminal. Without `all`, unchanged cases are only counted.
std::string comparison_text(const Comparison& comparison, bool all);

/// A file, which always has all the cases.
std::string render(const Comparison& comparison, Format format);

// The parts that the formats share.

/// What a reader must act on comes first, and among those the largest changes.
std::vector<CaseChange> by_urgency(const Comparison& comparison);
/// "Regression: 2 slower" and the like.
std::string headline(const Comparison& comparison);
/// Sentences on the counts, the method, and what could be hidden.
std::vector<std::string> summary_lines(const Comparison& comparison);
/// "+5.0%", or empty for a ratio that is not known.
std::string change_text(double ratio);
/// "+3.1% to +6.8%", or empty.
std::string interval_text(const CaseChange& change);
/// The median time, or empty.
std::string time_text(const Row* row);
/// Why the row fails in the new run, or else in the old.
std::string failure_of(const CaseChange& change);

struct SideBySide {
  std::string name;
  std::string old_value{};
  std::string new_value{};
};
std::vector<SideBySide> environments(const Comparison& comparison);

}  // namespace ridgeline::lab
