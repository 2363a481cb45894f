// Lists of integers on the command line.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ridgeline::lab {

/// Reads "3,-1", with or without spaces after the commas, or "". Throws ValueError.
std::vector<std::int64_t> parse_integers(std::string_view text);

}  // namespace ridgeline::lab
