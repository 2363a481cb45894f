#include "lab/report/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "lab/report/html.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

constexpr double near_roof = 0.8;
constexpr std::size_t most_ranked = 8;

std::string finding(std::string_view style, std::string_view title, std::string_view advice,
                    std::string_view content) {
  return fmt::format(R"(<section class="{}"><h2>{}</h2><p>{}</p>{}</section>)"
                     "\n",
                     style, title, advice, content);
}

void keep_furthest(std::vector<const Entry*>& entries, std::size_t count) {
  std::ranges::stable_sort(entries, {},
                           [](const Entry* one) { return one->row->fraction_of_roof(); });
  entries.resize(std::min(entries.size(), count));
}

}  // namespace

std::string failures(const Results& results) {
  std::vector<std::string> items;
  for (const Row& row : results.rows) {
    if (row.failed())
      items.push_back(
          fmt::format("<b>{}</b>: {}", html_text(row.full_name()), html_text(row.message)));
  }
  if (items.empty()) return "";
  return finding("bad", "Fix these first",
                 "They are wrong or did not finish, so they have no time.", folding_list(items));
}

std::string doubts(const Results& results) {
  std::map<std::string, std::vector<const Row*>> causes;
  for (const Row& row : results.rows) {
    if (!row.timed()) continue;
    std::vector<std::string> its = doubts_of(row);
    if (its.empty() && row.status == Status::unverified)
      its.emplace_back("the results were not checked, since there is no reference or checker");
    if (is_above_roof(row))
      its.emplace_back("it is well above its roof, so it may not move the bytes counted");
    for (const std::string& cause : its) causes[cause].push_back(&row);
  }
  std::vector<std::string> items;
  if (results.interrupted)
    items.emplace_back("<b>The run is incomplete</b>: some cases were not run");
  for (const auto& [cause, rows] : causes) {
    items.push_back(fmt::format("<b>{}</b>{}: {}", html_text(rows[0]->full_name()),
                                rows.size() > 1 ? fmt::format(" and {} more", rows.size() - 1) : "",
                                html_text(cause)));
  }
  if (items.empty()) return "";
  return finding("doubtful", "Check before you quote",
                 "These figures may not mean what they seem to.", folding_list(items));
}

std::string furthest_below_roof(std::span<const Section> sections) {
  std::vector<const Entry*> ranked;
  for (const Section& section : sections) {
    std::vector<const Entry*> own = fastest_entries(section);
    std::erase_if(own, [](const Entry* one) {
      return !shows_use_of_memory(*one->row) || one->row->fraction_of_roof() >= near_roof;
    });
    // One large suite must not crowd out the others.
    keep_furthest(own, std::max<std::size_t>(3, most_ranked / sections.size()));
    ranked.insert(ranked.end(), own.begin(), own.end());
  }
  keep_furthest(ranked, most_ranked);
  std::string rows;
  for (const Entry* entry : ranked) {
    const Row& row = *entry->row;
    const double seconds = row.median_seconds();
    const double at_roof = seconds * row.fraction_of_roof();
    rows += fmt::format("<tr>{}{}{}{}{}</tr>\n", name_cell(row.name), name_cell(entry->variant),
                        cell(seconds, time_text(seconds)), cell(at_roof, time_text(at_roof)),
                        roof_cell(row));
  }
  if (rows.empty()) return "";
  return finding("ranked", "Furthest below the roof",
                 "The <em>roof</em> is the speed of a loop that only moves the same bytes. These "
                 "have the most to gain: a few cases of each suite, by their fastest "
                 "implementation. Calls under a microsecond are left out.",
                 table({"Case", "Implementation", "Time", "Time at the roof", "Of roof"}, rows));
}

}  // namespace ridgeline::lab
