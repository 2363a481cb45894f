// The HTML page of a comparison.
#pragma once

#include <string>

#include "lab/compare/comparison.h"

namespace ridgeline::lab {

std::string comparison_page(const Comparison& comparison);

}  // namespace ridgeline::lab
