#include "lab/results/text.h"

#include <fmt/ranges.h>

#include <array>
#include <boost/locale/utf.hpp>
#include <cmath>

namespace ridgeline::lab {
namespace {

namespace utf = boost::locale::utf;

/// Removes the first character from `text`, or one byte if that is not UTF-8.
utf::code_point take_character(std::string_view& text) {
  const char* end = text.begin();
  const utf::code_point character = utf::utf_traits<char>::decode(end, text.end());
  const bool valid = utf::is_valid_codepoint(character);
  text.remove_prefix(valid ? end - text.begin() : 1);
  return valid ? character : utf::illegal;
}

/// The text, with each of the `special` characters written as `pattern` formats it.
template <class Code>
std::string escape(std::string_view text, std::string_view special,
                   fmt::format_string<Code> pattern) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (special.find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format(pattern, static_cast<Code>(c));
    }
  }
  return escaped;
}

std::string in_best_unit(double value, double base, const std::array<const char*, 4>& units) {
  if (std::isnan(value)) return "";
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && value >= base; ++unit) value /= base;
  return fmt::format("{} {}", figure(value), units[unit]);
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text) == utf::illegal) return false;
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const utf::code_point c = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (c < 0x20 || (c >= 0x7F && c < 0xA0) || c == utf::illegal) {
      for (const unsigned char byte : bytes) shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += bytes;
    }
  }
  return shown;
}

std::string html_text(std::string_view text) { return escape<int>(text, "&<>\"'", "&#{};"); }

std::string markdown_text(std::string_view text) {
  return escape<char>(text, "\\`*_[]<>|&~$#!@", "\\{}");
}

std::string csv_text(std::string_view text) {
  std::string field = escape<char>(text, "\"", "\"{}");
  // A spreadsheet would run these as formulas.
  const std::size_t first = field.find_first_not_of(' ');
  if (first != std::string::npos && field.find_first_of("=+-@") == first)
    field.insert(field.begin(), '\'');
  return field.find_first_of(",;\"") == std::string::npos ? field : '"' + field + '"';
}

std::string figure(double value) {
  if (std::isnan(value)) return "";
  const double size = std::abs(value);
  return size >= 99.95 ? fmt::format("{:.0f}", value) : fmt::format("{:#.3g}", value);
}

std::string csv_number(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "";
}

std::string time_text(double seconds) {
  return in_best_unit(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string size_text(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  return in_best_unit(bytes / 1024, 1024, {"KiB", "MiB", "GiB", "TiB"});
}

std::string properties_text(const Properties& properties) {
  std::string text;
  for (const auto& [key, value] : properties) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", key, value);
  }
  return text;
}

bool is_above_roof(const Row& row) { return row.fraction_of_roof() > 1.2; }

std::vector<std::string> doubts_of(const Row& row) {
  std::vector<std::string> doubts = row.warnings;
  std::erase_if(doubts, [](const std::string& warning) {
    return warning.starts_with("noisy") || warning.starts_with("very noisy") ||
           warning.ends_with(above_roof_ending);
  });
  return doubts;
}

std::string remarks(const Row& row) {
  std::vector<std::string> parts = row.warnings;
  if (!row.message.empty()) parts.insert(parts.begin(), row.message);
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::set<int> thread_counts(std::span<const Row> rows) {
  std::set<int> counts;
  for (const Row& row : rows) counts.insert(row.threads);
  return counts;
}

Properties environment(const Results& results) {
  const MachineDescription& machine = results.machine;
  std::vector<std::string> caches;
  for (const ProcessorCache& cache : machine.caches) {
    if (cache.type == "Instruction") continue;
    caches.push_back(fmt::format("L{} {}", cache.level, size_text(cache.bytes)));
  }
  const Shard shard = results.shard;
  Properties lines = {
      {"Date", results.date},
      {"Host", machine.host_name},
      {"Processor", machine.processor},
      {"Processors", machine.processors > 0 ? std::to_string(machine.processors) : ""},
      {"Caches", fmt::format("{}", fmt::join(caches, ", "))},
      {"Memory", machine.memory_bytes > 0 ? size_text(machine.memory_bytes) : ""},
      {"Frequency scaling", machine.frequency_scaling ? "on" : ""},
      {"System", machine.system},
      {"Ridgeline", results.library_version},
      {"Threads", fmt::format("{}", fmt::join(thread_counts(results.rows), ", "))},
      {"Shard", shard.count > 1 ? fmt::format("{} of {}", shard.index, shard.count) : ""},
      {"Incomplete", results.interrupted ? "some cases were not run" : ""}};
  lines.insert(lines.end(), results.notes.begin(), results.notes.end());
  std::erase_if(lines, [](const auto& line) { return line.second.empty(); });
  return lines;
}

}  // namespace ridgeline::lab
