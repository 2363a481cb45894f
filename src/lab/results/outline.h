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
  /// What tells it from the other rows of its case.
  std::string variant{};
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

/// The fastest timed row of each case and setting, since a slow baseline says little of the case.
std::vector<const Entry*> fastest_entries(const Section& section);

/// Whether it has a roof, and is long enough for its share of that to mean something.
bool shows_use_of_memory(const Row& row);

/// "fused", "fused, cold" or "fused, cold, 2 threads".
std::string variant_name(const Row& row, bool with_threads);

/// "1.52× (1.40 to 1.61)", or empty.
std::string speedup_text(const Entry& entry);

}  // namespace ridgeline::lab
