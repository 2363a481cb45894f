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
  /// With `show_settings`, each row says its thread count and cache state. Where rows would be
  /// wider than `columns`, unless that is 0, each case's name gets a line of its own.
  TerminalTable(std::ostream& out, std::span<const SelectedCase> cases, bool show_settings,
                int columns);

  /// Cases come in the order given to the constructor.
  void add(const SelectedCase& one, std::span<const Row> rows);
  /// Prints the last suite's summaries, the totals and the meaning of any marks.
  void finish();

 private:
  void end_suite();
  std::string label_of(const Row& row) const;
  void start_line(std::string_view name, std::string_view label);
  void fit_header(std::span<const Row> rows);
  void print_figures(const Row& row, const Row& baseline);

  std::ostream& out_;
  bool show_settings_;
  std::size_t columns_;
  bool alone_;                                      ///< there is only one case
  std::map<std::string, std::size_t> name_widths_;  ///< of each suite
  std::string suite_;
  std::size_t label_width_ = 0;  ///< 0 until the suite has a header
  bool shows_flops_ = false;     ///< in place of elements
  std::vector<std::pair<const Benchmark*, std::vector<Row>>> suite_rows_;
  std::map<std::string, int> suite_skips_;  ///< by reason
  std::map<Status, int> totals_;
  bool threads_vary_ = false;
  bool marked_noise_ = false;
  bool marked_above_roof_ = false;
};

}  // namespace ridgeline::lab
