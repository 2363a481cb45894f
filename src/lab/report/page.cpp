// The HTML report: one page that loads nothing else.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lab/report/charts.h"
#include "lab/results/formats.h"
#include "lab/results/text.h"
#include "lab/statistics.h"
#include "report_assets.h"

namespace ridgeline::lab {
namespace {

/// Longer tables start folded.
constexpr std::size_t most_open_rows = 30;

std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

std::string tiles(const Results& results) {
  std::string html;
  const auto add = [&](std::string_view label, std::int64_t count) {
    if (count == 0) return;
    html += fmt::format(R"(<div class="{0}"><b>{1}</b>{0}</div>)", label, count);
  };
  for (const Status status :
       {Status::verified, Status::unverified, Status::failed, Status::skipped}) {
    add(name(status), std::ranges::count(results.rows, status, &Row::status));
  }
  add("with warnings",
      std::ranges::count_if(results.rows, [](const Row& row) { return !row.warnings.empty(); }));
  return fmt::format(R"(<div class="tiles">{}</div>)", html);
}

std::string environment_list(const Results& results) {
  std::string html;
  for (const auto& [key, value] : environment(results)) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>", html_text(key), html_text(value));
  }
  return fmt::format("<dl>{}</dl>", html);
}

std::string failures(const Results& results) {
  std::string html;
  for (const Row& row : results.rows) {
    if (row.status != Status::failed) continue;
    html +=
        fmt::format("<li><b>{}</b>: {}</li>", html_text(row.full_name()), html_text(row.message));
  }
  return html.empty() ? "" : fmt::format(R"(<h2>Failed</h2><ul class="failed">{}</ul>)", html);
}

/// A cell that sorts by `value`, and is empty if there is none.
std::string cell(double value, std::string_view html) {
  if (!std::isfinite(value)) return R"(<td data-value="0"></td>)";
  return fmt::format(R"(<td data-value="{:.6g}">{}</td>)", value, html);
}

std::string table_row(const Entry& entry) {
  const Row& row = *entry.row;
  const double seconds = row.median_seconds();
  const double spread = interquartile_range(row.times) / seconds;
  const double rate = row.bytes_per_second() / 1e9;
  const double roof = row.fraction_of_roof();
  const std::string bar = fmt::format(R"(<span class="bar"><i style="width:{}"></i></span>)",
                                      percent(std::min(roof, 1.0)));
  return fmt::format(
      "<tr "
      "class=\"{0}\"><td>{1}<small>{2}</small></td><td>{3}</td>{4}{5}{6}{7}{8}<td>{0}</td></tr>\n",
      name(row.status), html_text(row.name), html_text(remarks(row)), html_text(entry.variant),
      cell(seconds, time_text(seconds)), cell(spread, percent(spread)), cell(rate, figure(rate)),
      cell(roof, percent(roof) + bar),
      cell(entry.speedup ? entry.speedup->estimate : NAN, speedup_text(entry)));
}

std::string table(const Section& section) {
  std::string rows;
  std::vector<double> fractions;
  for (const Entry& entry : section.entries) {
    rows += table_row(entry);
    if (entry.row->fraction_of_roof() > 0) fractions.push_back(entry.row->fraction_of_roof());
  }
  const std::size_t count = section.entries.size();
  return fmt::format(
      "<details{}><summary><b>{}</b>{} {}{}</summary><table><thead><tr><th>Case</th>"
      "<th>Impl.</th><th>Median</th><th>IQR</th><th>GB/s</th><th>Of roof</th>"
      "<th>Speed-up (95%)</th><th>Status</th></tr></thead><tbody>\n{}</tbody></table></details>\n",
      count <= most_open_rows ? " open" : "", html_text(section.title), count,
      count == 1 ? "row" : "rows",
      fractions.empty() ? "" : fmt::format(", median {} of roof", percent(median(fractions))),
      rows);
}

}  // namespace

std::string render_html(const Results& results) {
  const std::vector<Section> sections = outline(results);
  std::string tables;
  for (const Section& section : sections) tables += table(section);
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Benchmark results</title><style>{}</style></head><body>
<h1>Benchmark results</h1>
{}{}{}
{}{}{}
<h2>All results</h2><input id="filter" type="search" placeholder="Filter" aria-label="Filter">
{}<script>{}</script></body></html>
)",
                     page_style, tiles(results), environment_list(results), failures(results),
                     roofline_chart(results.roofline, sections), speedup_chart(sections),
                     fuzzer_chart(sections), tables, page_script);
}

}  // namespace ridgeline::lab
