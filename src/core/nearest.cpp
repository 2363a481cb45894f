#include "core/nearest.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ridgeline::core {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (character == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view typed, std::span<const std::string> candidates) {
  // An abbreviation is nearer than any misspelling.
  const auto distance = [&](const std::string& candidate) {
    return std::pair(!candidate.starts_with(typed), edit_distance(typed, candidate));
  };
  return fmt::format("the nearest is \"{}\"", std::ranges::min(candidates, {}, distance));
}

}  // namespace ridgeline::core
