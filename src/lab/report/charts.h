// The report's charts. Each is empty if the results have nothing to show in it.
#pragma once

#include <span>
#include <string>

#include "lab/results/outline.h"

namespace ridgeline::lab {

/// Time and bandwidth against size for a suite's sweeps, and the spread of its random samples.
std::string charts_of(const Section& section);

std::string roofline_chart(std::span<const RoofPoint> roofline);

}  // namespace ridgeline::lab
