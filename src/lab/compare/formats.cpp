#include "lab/compare/formats.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lab/report/comparison_page.h"
#include "lab/results/json_node.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

constexpr int json_version = 1;

using enum Verdict;
constexpr std::array urgency = {newly_failed, slower, undecided, missing,  still_failed,
                                faster,       fixed,  added,     unchanged};

std::string counts_text(const Comparison& comparison, std::initializer_list<Verdict> verdicts) {
  std::vector<std::string> counts;
  for (const Verdict verdict : verdicts) {
    if (comparison.count(verdict) > 0)
      counts.push_back(fmt::format("{} {}", comparison.count(verdict), name(verdict)));
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string with_failure(const CaseChange& change) {
  const std::string failure = failure_of(change);
  return failure.empty() ? change.name : change.name + ": " + failure;
}

std::string markdown_table(std::span<const CaseChange> changes) {
  std::string text =
      "| Verdict | Old | New | Change | Interval | Case |\n|---|--:|--:|--:|---|---|\n";
  for (const CaseChange& change : changes) {
    text +=
        fmt::format("| {} | {} | {} | {} | {} | {} |\n", name(change.verdict),
                    time_text(change.old_row), time_text(change.new_row), change_text(change.ratio),
                    interval_text(change), markdown_text(with_failure(change)));
  }
  return text;
}

/// As a comment on a pull request, it shows only what has changed until it is unfolded.
std::string render_markdown(const Comparison& comparison) {
  std::string text = fmt::format("## {}\n\n", markdown_text(headline(comparison)));
  const std::vector<CaseChange> changes = by_urgency(comparison);
  const std::size_t same = comparison.count(unchanged);
  if (same < changes.size())
    text += markdown_table(std::span(changes).first(changes.size() - same)) + "\n";
  for (const std::string& line : summary_lines(comparison)) text += markdown_text(line) + "\n\n";
  for (const std::string& warning : comparison.warnings)
    text += fmt::format("**Warning:** {}\n\n", markdown_text(warning));
  const auto fold = [&](std::string_view title, std::string_view content) {
    text += fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n\n", title, content);
  };
  if (same > 0) fold("Unchanged", markdown_table(std::span(changes).last(same)));
  std::string facts = "| | Old | New |\n|---|---|---|\n";
  for (const auto& [key, old_value, new_value] : environments(comparison)) {
    facts += fmt::format("| {} | {} | {} |\n", markdown_text(key), markdown_text(old_value),
                         markdown_text(new_value));
  }
  fold("Environment", facts);
  return text;
}

double seconds_of(const Row* row) { return row != nullptr ? row->median_seconds() : NAN; }

double known(double ratio) { return ratio > 0 && std::isfinite(ratio) ? ratio : NAN; }

std::string render_csv(const Comparison& comparison) {
  std::string text = "Case,Verdict,Old (us),New (us),Ratio,Low,High,Failure\n";
  for (const CaseChange& change : comparison.cases) {
    text += fmt::format("{},{},{},{},{},{},{},{}\n", csv_text(change.name), name(change.verdict),
                        csv_number(1e6 * seconds_of(change.old_row)),
                        csv_number(1e6 * seconds_of(change.new_row)),
                        csv_number(known(change.ratio)), csv_number(known(change.low)),
                        csv_number(known(change.high)), csv_text(failure_of(change)));
  }
  return text;
}

/// A number that is not known is null.
std::string render_json(const Comparison& comparison) {
  const auto facts = [](const Results& run) {
    Json object = Json::object();
    for (const auto& [key, value] : environment(run)) object[printable(key)] = printable(value);
    return object;
  };
  Json cases = Json::array();
  for (const CaseChange& change : comparison.cases) {
    cases.push_back({{"name", printable(change.name)},
                     {"verdict", name(change.verdict)},
                     {"old_seconds", seconds_of(change.old_row)},
                     {"new_seconds", seconds_of(change.new_row)},
                     {"ratio", known(change.ratio)},
                     {"low", known(change.low)},
                     {"high", known(change.high)},
                     {"failure", printable(failure_of(change))}});
  }
  const Json content = {{"format_version", json_version},
                        {"headline", headline(comparison)},
                        {"regressed", comparison.regressed()},
                        {"threshold", comparison.threshold},
                        {"pairs", comparison.pairs ? Json(*comparison.pairs) : Json()},
                        {"warnings", comparison.warnings},
                        {"old", facts(*comparison.old_run)},
                        {"new", facts(*comparison.new_run)},
                        {"cases", std::move(cases)}};
  return Json{{"ridgeline_comparison", content}}.dump(1) + '\n';
}

}  // namespace

std::vector<CaseChange> by_urgency(const Comparison& comparison) {
  std::vector<CaseChange> changes = comparison.cases;
  std::ranges::stable_sort(changes, {}, [](const CaseChange& change) {
    return std::pair(std::ranges::find(urgency, change.verdict),
                     change.ratio > 0 ? -std::abs(std::log(change.ratio)) : 0);
  });
  return changes;
}

std::string headline(const Comparison& comparison) {
  if (comparison.regressed())
    return "Regression: " + counts_text(comparison, {newly_failed, slower});
  if (const auto reason = comparison.lack_of_verdict()) return "No verdict, since " + *reason;
  const std::string news = counts_text(comparison, {still_failed, missing, faster, fixed});
  return news.empty() ? "No regression" : "No regression; " + news;
}

std::vector<std::string> summary_lines(const Comparison& comparison) {
  const std::string others =
      counts_text(comparison, {undecided, newly_failed, still_failed, fixed, missing, added});
  std::vector<std::string> lines = {fmt::format(
      "{} slower, {} faster, {} unchanged{}{}", comparison.count(slower), comparison.count(faster),
      comparison.count(unchanged), others.empty() ? "" : ", ", others)};

  std::vector<double> ratios;
  std::vector<double> margins;
  for (const CaseChange& change : comparison.cases) {
    if (change.ratio > 0) ratios.push_back(change.ratio);
    if (change.low > 0) margins.push_back(change.ratio / change.low);
  }
  if (!margins.empty()) {
    const std::string method =
        comparison.pairs
            ? fmt::format("{} pairs of processes in {:.1f} s. Noise", *comparison.pairs,
                          comparison.seconds)
            : fmt::format("Drift between runs {:.1f}%. Noise and drift", 100 * comparison.drift);
    lines.push_back(fmt::format("Geometric mean {}. {} can hide {} in a typical case.",
                                change_text(geometric_mean(ratios)), method,
                                change_text(median(margins))));
  }
  if (comparison.count(undecided) > 0) {
    lines.push_back(comparison.pairs
                        ? "Undecided cases had too few pairs of processes: raise --time-limit."
                        : fmt::format("Undecided cases have too few repetitions for a verdict: "
                                      "with this many cases, each run needs {} or more.",
                                      comparison.repetitions_needed));
  }
  return lines;
}

std::string change_text(double ratio) {
  if (std::isnan(known(ratio))) return "";
  return ratio >= 10 ? figure(ratio) + "x" : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

std::string interval_text(const CaseChange& change) {
  return change.low > 0 ? change_text(change.low) + " to " + change_text(change.high) : "";
}

std::string time_text(const Row* row) { return time_text(seconds_of(row)); }

std::string failure_of(const CaseChange& change) {
  const auto fails = [](const Row* row) { return row != nullptr && row->failed(); };
  if (fails(change.new_row)) return change.new_row->message;
  return fails(change.old_row) ? "in the old run, " + change.old_row->message : "";
}

std::vector<SideBySide> environments(const Comparison& comparison) {
  std::vector<SideBySide> facts;
  for (const auto& [key, value] : environment(*comparison.old_run)) facts.push_back({key, value});
  for (const auto& [key, value] : environment(*comparison.new_run)) {
    const auto same = std::ranges::find(facts, key, &SideBySide::name);
    (same == facts.end() ? facts.emplace_back(SideBySide{key}) : *same).new_value = value;
  }
  return facts;
}

std::string comparison_text(const Comparison& comparison, bool all) {
  constexpr std::string_view columns = "{:<11} {:>9} {:>9} {:>8}  {:<20} {}\n";
  std::string text;
  for (const CaseChange& change : by_urgency(comparison)) {
    if (!all && change.verdict == unchanged) continue;
    text += fmt::format(columns, name(change.verdict), time_text(change.old_row),
                        time_text(change.new_row), change_text(change.ratio), interval_text(change),
                        printable(with_failure(change)));
  }
  if (!text.empty())
    text =
        fmt::format(columns, "verdict", "old", "new", "change", "interval", "case") + text + '\n';
  return text + fmt::format("{}\n", fmt::join(summary_lines(comparison), "\n"));
}

std::string render(const Comparison& comparison, Format format) {
  switch (format) {
    case Format::csv:
      return render_csv(comparison);
    case Format::markdown:
      return render_markdown(comparison);
    case Format::html:
      return comparison_page(comparison);
    default:
      return render_json(comparison);
  }
}

}  // namespace ridgeline::lab
