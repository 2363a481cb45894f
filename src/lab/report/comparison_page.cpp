#include "lab/report/comparison_page.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lab/compare/formats.h"
#include "lab/report/findings.h"
#include "lab/report/html.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

/// Draws changes on one logarithmic scale, with no change in the middle.
class ChangeScale {
 public:
  explicit ChangeScale(const Comparison& comparison)
      : threshold_(std::log1p(comparison.threshold)) {
    for (const CaseChange& change : comparison.cases) {
      if (change.ratio > 0) reach_ = std::max(reach_, 1.5 * std::abs(std::log(change.ratio)));
    }
    // One huge change must not squeeze all the others into the middle.
    reach_ = std::min(reach_, std::log(2));
  }

  std::string draw(const CaseChange& change) const {
    if (!(change.ratio > 0)) return "";
    const auto span = [&](std::string_view style, double from, double to) {
      return fmt::format(R"(<i class="{}" style="left:{:.1f}%;right:{:.1f}%"></i>)", style,
                         place(from), 100 - place(to));
    };
    const double estimate = std::log(change.ratio);
    return fmt::format(
        R"(<span class="change">{}{}{}</span>)", span("band", -threshold_, threshold_),
        change.low > 0 ? span("interval", std::log(change.low), std::log(change.high)) : "",
        span("estimate", estimate, estimate));
  }

 private:
  double place(double shift) const { return 50 + 50 * std::clamp(shift / reach_, -1.0, 1.0); }

  double threshold_;
  double reach_ = 0.1;
};

std::string table_of(std::span<const CaseChange> changes, const ChangeScale& scale) {
  std::string rows;
  for (const CaseChange& change : changes) {
    const auto time_cell = [](const Row* row) {
      return cell(row != nullptr ? row->median_seconds() : NAN, time_text(row));
    };
    const Verdict verdict = change.verdict;
    const bool is_bad = verdict == Verdict::slower || verdict == Verdict::newly_failed;
    const bool is_good = verdict == Verdict::faster || verdict == Verdict::fixed;
    const double ratio = change.ratio > 0 ? change.ratio : NAN;
    rows += fmt::format("<tr class=\"{}\">{}<td><b>{}</b></td>{}{}{}{}{}</tr>\n",
                        is_bad                          ? "bad"
                        : is_good                       ? "good"
                        : verdict == Verdict::unchanged ? ""
                                                        : "doubtful",
                        name_cell(change.name, failure_of(change)), name(verdict),
                        time_cell(change.old_row), time_cell(change.new_row),
                        cell(ratio, change_text(ratio)),
                        cell(change.low > 0 ? change.low : NAN, interval_text(change)),
                        cell(ratio, scale.draw(change)));
  }
  return table({"Case", "Verdict", "Old", "New", "Change", "Interval", "← faster · slower →"},
               rows);
}

std::string environment_table(const Comparison& comparison) {
  std::string rows;
  for (const auto& [key, old_value, new_value] : environments(comparison)) {
    rows += fmt::format("<tr><th>{}</th><td>{}</td><td>{}</td></tr>", html_text(key),
                        html_text(old_value),
                        old_value == new_value ? "<em>the same</em>" : html_text(new_value));
  }
  return fmt::format(
      R"(<section><h2>What was compared</h2><table class="facts"><tr><th></th><th>Old</th><th>New</th></tr>{}</table></section>)",
      rows);
}

}  // namespace

std::string comparison_page(const Comparison& comparison) {
  const std::vector<CaseChange> changes = by_urgency(comparison);
  const std::size_t same = comparison.count(Verdict::unchanged);
  const ChangeScale scale(comparison);
  std::string body;
  if (!comparison.warnings.empty()) {
    std::vector<std::string> items;
    std::ranges::transform(comparison.warnings, std::back_inserter(items), html_text);
    body += fmt::format(R"(<section class="doubtful"><h2>Warnings</h2>{}</section>)",
                        folding_list(items));
  }
  const std::string key = fmt::format(
      "A dot is a case's change in time, and its line is what noise cannot rule out. A change "
      "counts if the line leaves out zero and the dot lies outside the grey band of ±{:g}%.",
      100 * comparison.threshold);
  body += filter_box;
  if (same < changes.size()) {
    body += fmt::format(R"(<section class="filtered"><h2>What changed</h2><p>{}</p>{}</section>)",
                        key, table_of(std::span(changes).first(changes.size() - same), scale));
  }
  if (same > 0) {
    constexpr std::size_t most_open_rows = 30;
    body += fmt::format(
        R"(<section class="filtered"><h2>No change shown</h2><p>{}</p><details class="rows"{}><summary>Table of {}</summary>{}</details></section>)",
        same == changes.size() ? key : "", same <= most_open_rows ? " open" : "",
        counted(same, "row"), table_of(std::span(changes).last(same), scale));
  }
  body += furthest_below_roof(outline(*comparison.new_run)) + environment_table(comparison);
  const Tone tone = comparison.regressed()         ? Tone::bad
                    : comparison.lack_of_verdict() ? Tone::doubtful
                                                   : Tone::good;
  return page(headline(comparison), tone,
              fmt::format("{}", fmt::join(summary_lines(comparison), " · ")), body);
}

}  // namespace ridgeline::lab
