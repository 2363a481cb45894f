// The report's charts. Each is empty if the results have nothing to show in it.
#pragma once

#include <span>
#include <string>

#include "lab/results/outline.h"

namespace ridgeline::lab {

std::string roofline_chart(std::span<const RoofPoint> roofline, std::span<const Section> sections);
std::string speedup_chart(std::span<const Section> sections);
std::string fuzzer_chart(std::span<const Section> sections);

}  // namespace ridgeline::lab
