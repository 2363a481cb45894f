#include "lab/results/formats.h"
#include "lab/results/text.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

Properties cells(const Row& row) {
  const std::span<const double> times = row.timed() ? row.times : std::span<const double>();
  const Interval interval = median_interval(times);
  return {{"Case Name", csv_text(row.name)},
          {"Execution Time", csv_number(row.median_seconds() * 1e6)},
          {"Implementation", csv_text(row.implementation)},
          {"Suite", csv_text(row.suite)},
          {"Operator", csv_text(row.op)},
          {"Attributes", csv_text(properties_text(row.attributes))},
          {"Tag", csv_text(row.tag)},
          {"Cache", std::string(name(row.cache))},
          {"Threads", std::to_string(row.threads)},
          {"Status", std::string(name(row.status))},
          {"Low (us)", csv_number(interval.low * 1e6)},
          {"High (us)", csv_number(interval.high * 1e6)},
          {"IQR (us)", csv_number(interquartile_range(times) * 1e6)},
          {"Repetitions", std::to_string(row.times.size())},
          {"Iterations", std::to_string(row.iterations)},
          {"Bytes Read", std::to_string(row.bytes_read)},
          {"Bytes Written", std::to_string(row.bytes_written)},
          {"Working Set", std::to_string(row.working_set_bytes)},
          {"Elements", std::to_string(row.elements)},
          {"FLOPs", std::to_string(row.flops)},
          {"GB/s", csv_number(row.bytes_per_second() / 1e9)},
          {"Percent of Roof", csv_number(row.fraction_of_roof() * 100)},
          {"Remarks", csv_text(remarks(row))}};
}

}  // namespace

std::string render_csv(const Results& results) {
  std::string text;
  const auto add_line = [&](const Row& row, auto part) {
    for (const auto& cell : cells(row)) text += cell.*part + ',';
    text.back() = '\n';
  };
  add_line(Row{}, &Properties::value_type::first);
  for (const Row& row : results.rows) add_line(row, &Properties::value_type::second);
  return text;
}

}  // namespace ridgeline::lab
