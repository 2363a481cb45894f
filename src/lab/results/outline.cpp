#include "lab/results/outline.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "lab/results/text.h"

namespace ridgeline::lab {

std::vector<Section> outline(const Results& results) {
  const bool threads_vary = thread_counts(results.rows).size() > 1;
  std::vector<Section> sections;
  std::map<std::string, std::size_t> places;
  std::map<std::tuple<std::string, std::string, CacheState, int>, const Row*> baselines;
  for (const Row& row : results.rows) {
    std::string title = row.suite.empty() ? row.op : row.suite;
    if (title.empty()) title = "Cases";
    const auto [place, is_new] = places.try_emplace(title, sections.size());
    if (is_new) sections.push_back({title});

    Entry entry{&row, variant_name(row, threads_vary)};
    const Row* first =
        baselines.try_emplace({title, row.name, row.cache, row.threads}, &row).first->second;
    if (first != &row) {
      entry.baseline = first;
      entry.speedup = log_speedup(row, *first);
    }
    sections[place->second].entries.push_back(entry);
  }
  return sections;
}

std::vector<const Entry*> fastest_entries(const Section& section) {
  std::map<std::tuple<std::string, CacheState, int>, const Entry*> fastest;
  for (const Entry& entry : section.entries) {
    const Row& row = *entry.row;
    if (!row.timed()) continue;
    const Entry*& best = fastest[{row.name, row.cache, row.threads}];
    if (best == nullptr || row.median_seconds() < best->row->median_seconds()) best = &entry;
  }
  std::vector<const Entry*> entries;
  entries.reserve(fastest.size());
  for (const auto& [key, entry] : fastest) entries.push_back(entry);
  return entries;
}

bool shows_use_of_memory(const Row& row) {
  // A shorter call is mostly its fixed cost, which no use of memory can win back.
  constexpr double shortest_call = 1e-6;
  return row.fraction_of_roof() > 0 && row.median_seconds() >= shortest_call;
}

std::string variant_name(const Row& row, bool with_threads) {
  std::vector<std::string> parts;
  if (!row.implementation.empty()) parts.push_back(row.implementation);
  if (row.cache == CacheState::cold) parts.emplace_back("cold");
  if (with_threads) {
    parts.push_back(fmt::format("{} thread{}", row.threads, row.threads == 1 ? "" : "s"));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string speedup_text(const Entry& entry) {
  if (!entry.speedup) return "";
  const Shift& shift = *entry.speedup;
  std::string ratio = figure(std::exp(shift.estimate)) + "×";
  if (!shift.bounded()) return ratio;
  return fmt::format("{} ({} to {})", ratio, figure(std::exp(shift.low)),
                     figure(std::exp(shift.high)));
}

}  // namespace ridgeline::lab
