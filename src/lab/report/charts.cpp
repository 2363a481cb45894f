#include "lab/report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lab/report/plot.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

std::string series_name(const Section& section, const Entry& entry) {
  const std::string& variant = entry.variant;
  return variant.empty() ? section.title : fmt::format("{}/{}", section.title, variant);
}

/// At the row's working set.
Point point_for(const Row& row, double y, std::string_view value) {
  return {.x = static_cast<double>(row.working_set_bytes),
          .y = y,
          .description =
              fmt::format("{}: {}, {}", row.full_name(), time_text(row.median_seconds()), value)};
}

/// Sorts the points from best to worst and numbers them. Returns a sentence on their spread.
std::string rank(Series& series) {
  std::ranges::sort(series.points, {}, &Point::y);
  std::vector<double> values;
  for (Point& point : series.points) {
    values.push_back(point.y);
    point.x = static_cast<double>(values.size());
  }
  return fmt::format(" For {}, {} cases: geometric mean {} ns, slowest {}× the fastest.",
                     series.name, values.size(), figure(geometric_mean(values)),
                     figure(values.back() / values.front()));
}

}  // namespace

std::string roofline_chart(std::span<const RoofPoint> roofline, std::span<const Section> sections) {
  Plot plot{
      .title = "Roofline",
      .caption =
          "Each dot is a case; point at it for its name. Lines are loops that only move memory, "
          "timed after the cases, so on a busy machine trust the tables' roofs, which were timed "
          "beside them. "
          "A cold case reads from main memory, whatever its own size.",
      .x_title = "working set",
      .y_title = "GB/s read and written",
      .y_kind = Axis::Kind::linear};
  const bool threads_vary = std::ranges::any_of(
      roofline, [&](const RoofPoint& point) { return point.threads != roofline[0].threads; });
  for (const RoofPoint& point : roofline) {
    const std::string name = point.probe + " roof";
    plot.add(threads_vary ? fmt::format("{}, threads: {}", name, point.threads) : name, true,
             {static_cast<double>(point.working_set_bytes), point.bytes_per_second / 1e9});
  }
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      const double rate = entry.row->bytes_per_second() / 1e9;
      plot.add(series_name(section, entry), false,
               point_for(*entry.row, rate, figure(rate) + " GB/s"));
    }
  }
  return plot.html();
}

std::string speedup_chart(std::span<const Section> sections) {
  Plot plot{.title = "Speed-ups",
            .caption =
                "Over each case's first implementation, timed in the same rounds. Bars are 95% "
                "intervals.",
            .x_title = "working set",
            .y_title = "times as fast",
            .y_rule = 1,
            .spacing = 6};
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      if (!entry.speedup) continue;
      Point point = point_for(*entry.row, std::exp(entry.speedup->estimate), speedup_text(entry));
      point.y_low = std::exp(entry.speedup->low);
      point.y_high = std::exp(entry.speedup->high);
      plot.add(
          fmt::format("{} over {}", series_name(section, entry), entry.baseline->implementation),
          false, point);
    }
  }
  return plot.html();
}

std::string fuzzer_chart(std::span<const Section> sections) {
  Plot plot{.title = "Fuzzed cases",
            .caption = "A flat run of dots means that shape and layout do not matter.",
            .x_title = "cases, from fastest to slowest",
            .x_kind = Axis::Kind::count,
            .y_title = "ns an element"};
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      const Row& row = *entry.row;
      if (!row.fuzzed) continue;
      const double scale = 1e9 / static_cast<double>(row.elements);
      const double each = scale * row.median_seconds();
      const Interval interval = median_interval(row.times);
      plot.add(series_name(section, entry), false,
               {1, each, scale * interval.low, scale * interval.high,
                fmt::format("{}: {} ns an element", row.full_name(), figure(each))});
    }
  }
  for (Series& series : plot.series) plot.caption += rank(series);
  return plot.html();
}

}  // namespace ridgeline::lab
