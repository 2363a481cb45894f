// What a report leads with. Each part is empty if there is nothing to say.
#pragma once

#include <span>
#include <string>

#include "lab/results/outline.h"

namespace ridgeline::lab {

std::string failures(const Results& results);
/// The rows whose figures should not be taken as they stand, by their cause.
std::string doubts(const Results& results);
/// The cases that have the most to gain.
std::string furthest_below_roof(std::span<const Section> sections);

}  // namespace ridgeline::lab
