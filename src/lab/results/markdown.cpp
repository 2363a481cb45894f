#include <fmt/format.h>

#include "lab/results/formats.h"
#include "lab/results/outline.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

std::string table_line(const Entry& entry) {
  const Row& row = *entry.row;
  const std::string remark = remarks(row);
  return fmt::format("| {} | {} | {} | {} | {} | {} | {}{} |\n", markdown_text(row.name),
                     markdown_text(entry.variant), time_text(row.median_seconds()),
                     figure(row.bytes_per_second() / 1e9), figure(100 * row.fraction_of_roof()),
                     speedup_text(entry), name(row.status),
                     remark.empty() ? "" : ": " + markdown_text(remark));
}

}  // namespace

std::string render_markdown(const Results& results) {
  std::string text = "# Benchmark results\n\n## Environment\n\n";
  for (const auto& [key, value] : environment(results)) {
    text += fmt::format("- {}: {}\n", markdown_text(key), markdown_text(value));
  }
  for (const Section& section : outline(results)) {
    text += fmt::format(
        "\n## {}\n\n"
        "| Case | Implementation | Median | GB/s | % of roof | Speed-up (95% interval) | Status |\n"
        "|---|---|--:|--:|--:|--:|---|\n",
        markdown_text(section.title));
    for (const Entry& entry : section.entries) text += table_line(entry);
  }
  return text;
}

}  // namespace ridgeline::lab
