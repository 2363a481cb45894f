#include "lab/report/charts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "lab/report/html.h"
#include "lab/report/plot.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

/// More lines than this in one chart cannot be told apart.
constexpr std::size_t most_series = 6;
constexpr std::size_t most_open_panels = 3;

using Entries = std::vector<const Entry*>;

/// Whole numbers and lists of them make up a case's size. Other attributes make another line.
bool is_size(const std::string& value) {
  return value.find_first_not_of("0123456789[](), ") == std::string::npos;
}

/// What tells a row's line from the others: its operator, its attributes and its implementation.
using Labels = std::array<std::string, 3>;

/// A label that all the rows share is left empty.
std::vector<Labels> labels_of(const Entries& entries) {
  std::map<Properties::value_type, std::size_t> uses;
  for (const Entry* entry : entries) {
    for (const auto& attribute : entry->row->attributes) ++uses[attribute];
  }
  std::vector<Labels> all;
  for (const Entry* entry : entries) {
    std::vector<std::string> kinds;
    for (const auto& [key, value] : entry->row->attributes) {
      if (is_size(value) || uses[{key, value}] == entries.size()) continue;
      const bool speaks_for_itself = key.find("dtype") != std::string::npos || key == "device";
      kinds.push_back(!speaks_for_itself            ? fmt::format("{} {}", key, value)
                      : value.starts_with("torch.") ? value.substr(6)
                                                    : value);
    }
    all.push_back({entry->row->op, fmt::format("{}", fmt::join(kinds, ", ")), entry->variant});
  }
  for (std::size_t part = 0; part < Labels().size(); ++part) {
    if (std::ranges::any_of(all, [&](const Labels& one) { return one[part] != all[0][part]; }))
      continue;
    for (Labels& one : all) one[part].clear();
  }
  return all;
}

std::string joined(std::span<const std::string> labels) {
  std::vector<std::string> parts(labels.begin(), labels.end());
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// The rows that share a pair of charts, each with the name of its line.
struct Panel {
  std::string title;
  std::vector<std::pair<std::string, const Row*>> rows{};
};

/// As few labels as possible go into the panels' titles, and the rest name the lines.
std::vector<Panel> panels_of(const Entries& entries) {
  const std::vector<Labels> labels = labels_of(entries);
  for (std::size_t in_title = 0;; ++in_title) {
    std::vector<Panel> panels;
    std::map<std::string, std::pair<std::size_t, std::set<std::string>>> places_and_lines;
    bool is_crowded = false;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const std::string title = joined(std::span(labels[i]).first(in_title));
      std::string line = joined(std::span(labels[i]).subspan(in_title));
      if (line.empty()) line = entries[i]->variant.empty() ? "measured" : entries[i]->variant;
      auto& [place, lines] =
          places_and_lines.try_emplace(title, panels.size(), std::set<std::string>()).first->second;
      if (place == panels.size()) panels.push_back({title});
      panels[place].rows.emplace_back(line, entries[i]->row);
      lines.insert(line);
      is_crowded |= lines.size() > most_series;
    }
    if (!is_crowded || in_title + 1 == Labels().size()) return panels;
  }
}

std::string description_of(const Row& row) {
  std::string text = fmt::format("{}: {}", row.full_name(), time_text(row.median_seconds()));
  if (row.bytes_per_second() > 0)
    text += fmt::format(", {} GB/s", figure(row.bytes_per_second() / 1e9));
  if (row.fraction_of_roof() > 0)
    text += fmt::format(", {} of the roof", percent(row.fraction_of_roof()));
  return text;
}

/// Two charts with the same lines, above one legend.
std::string pair_of(std::string_view title, const Plot& left, const Plot& right) {
  if (left.series.empty()) return "";
  const Plot& fuller = right.series.size() > left.series.size() ? right : left;
  return fmt::format(R"(<figure>{}<div class="pair">{}{}</div>{}</figure>)"
                     "\n",
                     title.empty() ? "" : fmt::format("<h3>{}</h3>", html_text(title)), left.html(),
                     right.html(), fuller.legend());
}

std::string sweep_charts(const Panel& panel) {
  Plot times{.title = "Time of a call (lower is better)",
             .x_title = "bytes that a call touches",
             .y_kind = Axis::Kind::seconds};
  Plot rates{.title = "Bandwidth in GB/s (higher is better)", .x_title = times.x_title};
  std::set<std::int64_t> sizes;
  std::map<std::pair<CacheState, int>, std::map<double, double>> roofs;
  for (const auto& [line, row] : panel.rows) {
    const auto bytes = static_cast<double>(row->working_set_bytes);
    sizes.insert(row->working_set_bytes);
    times.add(line, Mark::line, {bytes, row->median_seconds(), description_of(*row)});
    rates.add(line, Mark::line, {bytes, row->bytes_per_second() / 1e9, description_of(*row)});
    double& roof = roofs[{row->cache, row->threads}][bytes];
    roof = std::max(roof, row->roof_bytes_per_second / 1e9);
  }
  if (sizes.size() < 2) return "";
  // Far below their roof, the lines would all lie on the floor of a linear axis.
  const auto is_far_below = [](const auto& one) { return one.second->fraction_of_roof() < 0.25; };
  if (std::ranges::all_of(panel.rows, is_far_below)) rates.y_kind = Axis::Kind::ratio;
  for (const auto& [setting, curve] : roofs) {
    const std::string name =
        roofs.size() == 1
            ? "the roof"
            : variant_name(
                  {.implementation = "the roof", .cache = setting.first, .threads = setting.second},
                  true);
    for (const auto& [bytes, rate] : curve) rates.add(name, Mark::limit, {bytes, rate});
  }
  return pair_of(panel.title, times, rates);
}

/// Random cases make no line against size, so they are ranked. A flat run of dots means that shape
/// and layout do not matter.
std::string sample_charts(const Entries& entries) {
  Plot times{.title = "Nanoseconds an element (lower is better)",
             .x_title = "random cases, from best to worst",
             .x_kind = Axis::Kind::count};
  Plot shares{.title = "Percent of the roof (higher is better)",
              .x_title = times.x_title,
              .x_kind = Axis::Kind::count};
  for (const Entry* entry : entries) {
    const Row& row = *entry->row;
    const std::string line = entry->variant.empty() ? "measured" : entry->variant;
    times.add(line, Mark::dot, {1, 1e9 * row.median_seconds() / row.elements, description_of(row)});
    shares.add(line, Mark::dot, {1, 100 * row.fraction_of_roof(), description_of(row)});
  }
  for (Plot* plot : {&times, &shares}) {
    for (Series& series : plot->series) {
      std::ranges::sort(series.points, {},
                        [&](const Point& point) { return plot == &times ? point.y : -point.y; });
      for (std::size_t i = 0; i < series.points.size(); ++i) series.points[i].x = i + 1;
    }
  }
  return pair_of("", times, shares);
}

}  // namespace

std::string charts_of(const Section& section) {
  Entries swept;
  Entries sampled;
  for (const Entry& entry : section.entries) {
    if (!entry.row->timed()) continue;
    if (entry.row->fuzzed) sampled.push_back(&entry);
    if (!entry.row->fuzzed && entry.row->working_set_bytes > 0) swept.push_back(&entry);
  }
  std::vector<std::string> figures = {sample_charts(sampled)};
  for (const Panel& panel : panels_of(swept)) figures.push_back(sweep_charts(panel));
  std::erase(figures, "");
  if (figures.size() <= most_open_panels + 1) return fmt::format("{}", fmt::join(figures, ""));
  return fmt::format("{}<details><summary>{} more pairs of charts</summary>{}</details>",
                     fmt::join(std::span(figures).first(most_open_panels), ""),
                     figures.size() - most_open_panels,
                     fmt::join(std::span(figures).subspan(most_open_panels), ""));
}

std::string roofline_chart(std::span<const RoofPoint> roofline) {
  Plot plot{.title = "GB/s of loops that only move memory", .x_title = "bytes that a loop touches"};
  const bool threads_vary = std::ranges::any_of(
      roofline, [&](const RoofPoint& point) { return point.threads != roofline[0].threads; });
  for (const RoofPoint& point : roofline) {
    const std::string name =
        variant_name({.implementation = point.probe, .threads = point.threads}, threads_vary);
    const double rate = point.bytes_per_second / 1e9;
    plot.add(
        name, Mark::line,
        {static_cast<double>(point.working_set_bytes), rate,
         fmt::format("{}, {}: {} GB/s", name, size_text(point.working_set_bytes), figure(rate))});
  }
  return plot.series.empty() ? ""
                             : fmt::format("<figure>{}{}</figure>", plot.html(), plot.legend());
}

}  // namespace ridgeline::lab
