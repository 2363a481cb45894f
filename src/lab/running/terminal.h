// The table that grows as a sweep runs.
#pragma once

#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lab/running/selection.h"

namespace ridgeline::lab {

class TerminalTable {
 public:
  /// With `show_settings`, each row says its thread count and cache state.
  TerminalTable(std::ostream& out, std::span<const SelectedCase> cases, bool show_settings);

  /// Cases come in the order given to the constructor.
  void add(const SelectedCase& one, std::span<const Row> rows);
  /// Prints the last suite's summaries, the totals and the meaning of any marks.
  void finish();

 private:
  void end_suite();
  void print_row(const Row& row, bool names_case, const Row& baseline);

  std::ostream& out_;
  bool show_settings_;
  bool alone_;                                      ///< there is only one case
  std::map<std::string, std::size_t> name_widths_;  ///< of each suite
  std::string suite_;
  bool has_header_ = false;
  std::vector<std::pair<const Benchmark*, std::vector<Row>>> suite_rows_;
  std::map<std::string, int> suite_skips_;  ///< by reason
  std::map<Status, int> totals_;
  bool marked_noise_ = false;
  bool marked_above_roof_ = false;
};

}  // namespace ridgeline::lab
