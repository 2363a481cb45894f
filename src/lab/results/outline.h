// The rows of a run, grouped as reports show them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/compare/shift.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

struct Entry {
  const Row* row = nullptr;
  /// The case's first implementation with the same cache state and threads, if that is another row.
  const Row* baseline = nullptr;
  /// The logarithm of the baseline's time over this row's, with a 95% interval.
  std::optional<Shift> speedup{};
};

struct Section {
  std::string title;  ///< the suite, or else the operator
  std::vector<Entry> entries{};
};

/// It points into `results`.
std::vector<Section> outline(const Results& results);

/// What tells the rows of one case apart: "fused, cold, 2 threads".
std::string variant_name(const Row& row);

/// "1.52× (1.40 to 1.61)", or empty.
std::string speedup_text(const Entry& entry);

}  // namespace ridgeline::lab
