#include "lab/results/recap.h"

#include <fmt/format.h>

#include <algorithm>

#include "lab/results/outline.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

std::string speed_of(const Section& section) {
  std::vector<double> seconds;
  std::vector<double> fractions;
  for (const Entry* entry : fastest_entries(section)) {
    seconds.push_back(entry->row->median_seconds());
    if (shows_use_of_memory(*entry->row)) fractions.push_back(entry->row->fraction_of_roof());
  }
  if (seconds.empty()) return "nothing was timed";
  const auto [least, most] = std::ranges::minmax(seconds);
  std::string text = least == most
                         ? fmt::format("a call takes {}", time_text(least))
                         : fmt::format("calls take {} to {}", time_text(least), time_text(most));
  if (!fractions.empty())
    text += fmt::format(", typically at {:.0f}% of the roof", 100 * median(fractions));
  return text;
}

std::string verdict_of(const std::vector<Row>& rows) {
  const auto count = [&](Status status) { return std::ranges::count(rows, status, &Row::status); };
  std::string text =
      fmt::format("Results that were checked and are right: {}.", count(Status::verified));
  if (const auto failed = count(Status::failed)) text += fmt::format(" Failed: {}.", failed);
  if (const auto unverified = count(Status::unverified))
    text += fmt::format(" Not checked: {}.", unverified);
  return text;
}

}  // namespace

std::string recap(const Results& results) {
  const std::vector<Section> sections = outline(results);
  if (sections.size() < 2) return "";
  std::size_t width = 0;
  for (const Section& section : sections) width = std::max(width, printable(section.title).size());
  std::string text = "\nIn short, with the fastest implementation of each case:\n";
  for (const Section& section : sections)
    text += fmt::format("  {:<{}}  {}\n", printable(section.title), width, speed_of(section));
  if (std::ranges::any_of(results.rows, shows_use_of_memory))
    text += "At 100% of the roof, a call is as fast as this machine can move its bytes.\n";
  return text + verdict_of(results.rows) + "\n";
}

}  // namespace ridgeline::lab
