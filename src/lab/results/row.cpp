#include <fmt/format.h>

#include <array>
#include <limits>

#include "lab/statistics.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
}

std::string_view name(CacheState state) { return state == CacheState::warm ? "warm" : "cold"; }

std::string_view name(Status status) {
  constexpr std::array<std::string_view, 4> names = {"verified", "unverified", "failed", "skipped"};
  return names.at(static_cast<std::size_t>(status));
}

std::string Row::full_name() const {
  std::string text = name;
  if (!implementation.empty()) text += "/" + implementation;
  if (cache == CacheState::cold) text += "/cold";
  // Google Benchmark's own names already hold their thread count.
  const std::string thread_part = fmt::format("/threads:{}", threads);
  if (threads != 1 && !text.ends_with(thread_part)) text += thread_part;
  return text;
}

bool Row::timed() const { return !times.empty() && !failed() && status != Status::skipped; }

double Row::median_seconds() const { return timed() ? median(times) : nan; }

double Row::bytes_per_second() const {
  const double bytes = static_cast<double>(bytes_read) + static_cast<double>(bytes_written);
  const double seconds = median_seconds();
  return bytes > 0 && seconds > 0 ? bytes / seconds : nan;
}

double Row::fraction_of_roof() const {
  return roof_bytes_per_second > 0 ? bytes_per_second() / roof_bytes_per_second : nan;
}

}  // namespace ridgeline::lab
