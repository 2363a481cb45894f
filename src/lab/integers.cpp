#include "lab/integers.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parse.h"

namespace ridgeline::lab {

std::vector<std::int64_t> parse_integers(std::string_view text) {
  std::vector<std::int64_t> values;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t comma = std::min(rest.find(','), rest.size());
    const std::optional<std::int64_t> value = core::parse<std::int64_t>(rest.substr(0, comma));
    if (!value) fail<ValueError>("\"{}\" is not a list of integers", text);
    values.push_back(*value);
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', comma + 1), rest.size()));
  }
  return values;
}

}  // namespace ridgeline::lab
