// From a results file's text to JSON values, within limits.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace ridgeline::lab {

/// Throws ValueError if a results file may not be this long.
void check_results_size(std::uintmax_t bytes);

/// Throws ValueError. Text past a limit is refused before any value is made. If the document has
/// the object `sufficient_member`, its other members are checked and left out, which saves memory.
nlohmann::ordered_json parse_json(std::string_view text, const std::string& sufficient_member);

}  // namespace ridgeline::lab
