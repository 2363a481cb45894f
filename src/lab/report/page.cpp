// The HTML report of one run: what to act on, then each suite, then the machine.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lab/report/charts.h"
#include "lab/report/findings.h"
#include "lab/report/html.h"
#include "lab/results/formats.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

std::string table_row(const Entry& entry) {
  const Row& row = *entry.row;
  const double seconds = row.median_seconds();
  const double spread = interquartile_range(row.times) / seconds;
  const double rate = row.bytes_per_second() / 1e9;
  return fmt::format("<tr class=\"{0}\">{1}{2}{3}{4}{5}{6}{7}<td>{0}</td></tr>\n", name(row.status),
                     name_cell(row.name, remarks(row)), name_cell(entry.variant),
                     cell(seconds, time_text(seconds)), cell(spread, percent(spread)),
                     cell(rate, figure(rate)), roof_cell(row),
                     cell(entry.speedup ? entry.speedup->estimate : NAN, speedup_text(entry)));
}

std::string suite(const Section& section) {
  std::string rows;
  std::vector<double> shares;
  std::vector<std::string> facts;
  for (const Entry& entry : section.entries) {
    rows += table_row(entry);
    if (entry.row->fraction_of_roof() > 0) shares.push_back(entry.row->fraction_of_roof());
  }
  for (const Status status :
       {Status::verified, Status::unverified, Status::failed, Status::skipped}) {
    const auto count = std::ranges::count(section.entries, status,
                                          [](const Entry& one) { return one.row->status; });
    if (count > 0) facts.push_back(fmt::format("{} {}", count, name(status)));
  }
  if (!shares.empty()) {
    facts.push_back(fmt::format("{} of the roof in the median, from {} to {}",
                                percent(median(shares)), percent(std::ranges::min(shares)),
                                percent(std::ranges::max(shares))));
  }
  const std::string charts = charts_of(section);
  return fmt::format(
      R"(<section class="filtered"><h2>{}</h2><p>{}</p>{}<details class="rows"{}><summary>Table of {}</summary>{}</details></section>)"
      "\n",
      html_text(section.title), fmt::join(facts, " · "), charts, charts.empty() ? " open" : "",
      counted(section.entries.size(), "row"),
      table({"Case", "Implementation", "Time", "Spread (IQR)", "GB/s", "Of roof", "Speed-up (95%)",
             "Status"},
            rows));
}

std::string machine(const Results& results) {
  std::string facts;
  for (const auto& [key, value] : environment(results))
    facts += fmt::format("<dt>{}</dt><dd>{}</dd>", html_text(key), html_text(value));
  return fmt::format(
      R"(<section><h2>The machine</h2><div class="pair">{}<dl>{}</dl></div></section>)",
      roofline_chart(results.roofline), facts);
}

std::pair<std::string, Tone> headline(const Results& results) {
  const auto count = [&](Status status) {
    return std::ranges::count(results.rows, status, &Row::status);
  };
  const std::size_t run = results.rows.size() - count(Status::skipped);
  const std::string of_all = "of " + counted(run, "benchmark");
  if (count(Status::failed) > 0)
    return {fmt::format("{} {} failed", count(Status::failed), of_all), Tone::bad};
  if (run == 0 && !results.roofline.empty()) return {"Memory bandwidth", Tone::good};
  if (run == 0) return {"No benchmark ran", Tone::doubtful};
  if (count(Status::unverified) > 0)
    return {fmt::format("{} {} not checked", count(Status::unverified), of_all), Tone::doubtful};
  return {fmt::format("{} checked, and none wrong", counted(run, "benchmark")),
          results.interrupted ? Tone::doubtful : Tone::good};
}

}  // namespace

std::string render_html(const Results& results) {
  const std::vector<Section> sections = outline(results);
  std::string body = failures(results) + doubts(results) + furthest_below_roof(sections);
  if (!sections.empty()) body += filter_box;
  for (const Section& section : sections) body += suite(section);
  const auto [title, tone] = headline(results);
  return page(title, tone, origin_text(results), body + machine(results));
}

}  // namespace ridgeline::lab
