#include "lab/running/terminal.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "lab/cases/contents.h"
#include "lab/results/outline.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

constexpr std::string_view figures = "{:>9} {:>5} {:>7} {:>7} {:>7} {:>7} {:>8}  {}\n";
constexpr std::size_t figures_width = 63;

std::string billions(double rate) { return rate > 0 ? figure(rate / 1e9) : ""; }

std::string percent(double fraction, std::string_view mark) {
  return std::isnan(fraction) ? "" : fmt::format("{:.0f}%{:1}", 100 * fraction, mark);
}

}  // namespace

TerminalTable::TerminalTable(std::ostream& out, std::span<const SelectedCase> cases,
                             bool show_settings, int columns)
    : out_(out), show_settings_(show_settings), columns_(columns), alone_(cases.size() == 1) {
  for (const SelectedCase& one : cases) {
    std::size_t& width = name_widths_[suite_of(*one.benchmark)];
    width = std::max({width, printable(one.name).size(), std::string_view("case").size()});
  }
}

void TerminalTable::add(const SelectedCase& one, std::span<const Row> rows) {
  if (suite_of(*one.benchmark) != suite_) {
    end_suite();
    suite_ = suite_of(*one.benchmark);
    out_ << "\n== " << printable(suite_) << " ==\n";
  }
  auto own =
      std::ranges::find(suite_rows_, one.benchmark, [](const auto& pair) { return pair.first; });
  if (own == suite_rows_.end()) own = suite_rows_.insert(own, {one.benchmark, {}});
  own->second.insert(own->second.end(), rows.begin(), rows.end());

  threads_vary_ = thread_counts(rows).size() > 1;
  bool names_case = true;
  for (const Row& row : rows) {
    ++totals_[row.status];
    if (row.status == Status::skipped) ++suite_skips_[row.message];
    // A sample's rows are left to its summary, unless there is one case or a row is in doubt.
    const bool summarised = row.fuzzed && one.benchmark->summary && row.timed() && !alone_ &&
                            !is_above_roof(row) && doubts_of(row).empty();
    if (row.status == Status::skipped || summarised) continue;
    const auto baseline = std::ranges::find_if(rows, [&](const Row& other) {
      return other.cache == row.cache && other.threads == row.threads;
    });
    fit_header(rows);
    start_line(std::exchange(names_case, false) ? row.name : "", label_of(row));
    print_figures(row, *baseline);
  }
  out_.flush();
}

std::string TerminalTable::label_of(const Row& row) const {
  return printable(show_settings_ ? variant_name(row, threads_vary_) : row.implementation);
}

void TerminalTable::start_line(std::string_view name, std::string_view label) {
  const std::size_t name_width = name_widths_[suite_];
  if (columns_ == 0 || name_width + label_width_ + figures_width + 3 <= columns_) {
    out_ << fmt::format("{:<{}}", printable(name), name_width);
  } else if (!name.empty()) {
    out_ << printable(name) << "\n";
  }
  out_ << fmt::format("  {:<{}} ", label, label_width_);
}

/// A case's implementations are known only once it has run, so a longer name brings a new header.
void TerminalTable::fit_header(std::span<const Row> rows) {
  std::size_t width = std::string_view("impl").size();
  for (const Row& row : rows) width = std::max(width, label_of(row).size());
  if (width <= label_width_) return;
  label_width_ = width;
  shows_flops_ = std::ranges::any_of(rows, [](const Row& row) { return row.flops > row.elements; });
  start_line("case", "impl");
  out_ << fmt::format(figures, "time", "IQR ", shows_flops_ ? "GFLOP/s" : "Gelem/s", "GB/s", "roof",
                      "of roof", "speed-up", "check");
}

void TerminalTable::print_figures(const Row& row, const Row& baseline) {
  if (!row.timed()) {
    out_ << "FAILED: " << printable(row.message) << "\n";
    return;
  }

  const Measurement times{.raw_times = row.times};
  const double seconds = times.median();
  const std::optional<Shift> speedup = log_speedup(row, baseline);
  marked_noise_ |= times.has_warnings();
  marked_above_roof_ |= is_above_roof(row);
  out_ << fmt::format(
      figures, time_text(seconds), percent(times.iqr() / seconds, times.has_warnings() ? "!" : ""),
      billions((shows_flops_ ? row.flops : row.elements) / seconds),
      billions(row.bytes_per_second()), billions(row.roof_bytes_per_second),
      percent(row.fraction_of_roof(), is_above_roof(row) ? "^" : ""),
      &row == &baseline || !speedup ? "" : figure(std::exp(speedup->estimate)) + "x",
      row.status == Status::verified ? "ok" : "unverified");
  for (const std::string& doubt : doubts_of(row)) out_ << "    note: " << printable(doubt) << "\n";
}

void TerminalTable::end_suite() {
  for (const auto& [reason, count] : suite_skips_)
    out_ << fmt::format("{} skipped: {}\n", count, printable(reason));
  for (auto& [benchmark, rows] : suite_rows_) {
    if (!benchmark->summary) continue;
    std::erase_if(rows, [](const Row& row) { return !row.timed(); });
    // Times in different settings do not belong in one summary.
    std::map<std::pair<int, CacheState>, std::vector<Row>> settings;
    for (const Row& row : rows) settings[{row.threads, row.cache}].push_back(row);
    for (const auto& [setting, its_rows] : settings) {
      if (show_settings_)
        out_ << fmt::format("{} threads:{}\n", name(setting.second), setting.first);
      out_ << benchmark->summary(its_rows);
    }
  }
  suite_skips_.clear();
  suite_rows_.clear();
  label_width_ = 0;
}

void TerminalTable::finish() {
  end_suite();
  std::vector<std::string> counts;
  counts.reserve(totals_.size());
  for (const auto& [status, count] : totals_)
    counts.push_back(fmt::format("{} {}", count, name(status)));
  out_ << fmt::format("\n{}\n",
                      counts.empty() ? "no case ran" : fmt::format("{}", fmt::join(counts, ", ")));
  if (marked_noise_) out_ << "! noisy: the interquartile range is a tenth of the median or more\n";
  if (marked_above_roof_)
    out_ << "^ well above the roof: the call may not move the bytes counted\n";
  out_.flush();
}

}  // namespace ridgeline::lab
