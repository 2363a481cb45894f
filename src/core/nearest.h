// Help with a mistyped name.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ridgeline::core {

/// `the nearest is "add"`, by edit distance. There must be a candidate.
std::string suggest(std::string_view typed, std::span<const std::string> candidates);

}  // namespace ridgeline::core
