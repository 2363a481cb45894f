#include "lab/running/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "lab/results/text.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {

Row row_for(const std::string& op, const Config& config, const MeasureOptions& options) {
  Row row{.op = op,
          .name = case_name(op, config),
          .tag = config.tag,
          .cache = options.cache,
          .threads = options.threads == 0 ? get_num_threads() : options.threads};
  for (const auto& [name, value] : config.attributes)
    row.attributes.emplace_back(name, to_string(value));
  return row;
}

void mark_failed(Row& row, std::string message) {
  row.status = Status::failed;
  row.message = std::move(message);
  row.times.clear();
}

void pool(std::vector<Row>& rows, std::vector<Row> later) {
  for (Row& row : later) {
    const auto same = std::ranges::find(rows, row.full_name(), &Row::full_name);
    if (same == rows.end()) {
      rows.push_back(std::move(row));
    } else if (row.failed()) {
      *same = std::move(row);
    } else if (same->timed() && row.timed()) {
      const double weight =
          static_cast<double>(row.times.size()) / (row.times.size() + same->times.size());
      same->roof_bytes_per_second +=
          weight * (row.roof_bytes_per_second - same->roof_bytes_per_second);
      same->times.insert(same->times.end(), row.times.begin(), row.times.end());
      if (row.status == Status::unverified) same->status = row.status;
      for (std::string& warning : row.warnings) {
        if (std::ranges::count(same->warnings, warning) == 0)
          same->warnings.push_back(std::move(warning));
      }
      add_warnings(*same);
    }
  }
}

void add_warnings(Row& row) {
  if (!row.timed()) return;
  row.warnings = doubts_of(row);
  const std::string noise = Measurement{.raw_times = row.times}.warning();
  if (!noise.empty()) row.warnings.push_back(noise);
  if (is_above_roof(row))
    row.warnings.push_back(
        fmt::format("{:.0f}{}", 100 * row.fraction_of_roof(), above_roof_ending));
}

}  // namespace ridgeline::lab
