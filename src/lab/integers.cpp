#include "lab/integers.h"

#include <charconv>

#include "core/fail.h"

namespace ridgeline::lab {

std::vector<std::int64_t> parse_integers(std::string_view text) {
  std::vector<std::int64_t> values;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data(); next != end;) {
    const auto [stop, error] = std::from_chars(next, end, values.emplace_back());
    if (error != std::errc() || (stop != end && *stop != ',')) {
      core::fail<ValueError>("\"{}\" is not a list of integers", text);
    }
    next = stop == end ? end : stop + 1;
    while (next != end && *next == ' ') ++next;
  }
  return values;
}

}  // namespace ridgeline::lab
