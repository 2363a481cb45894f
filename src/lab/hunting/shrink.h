// Making a finding small.
#pragma once

#include <functional>

#include "lab/hunting/trial.h"

namespace ridgeline::lab {

/// Takes one simplification after another for which `shows_fault` holds, until none does: plainer
/// layouts, fewer axes, smaller sizes, and the first config's other attributes.
Trial shrink(Trial trial, const std::function<bool(const Trial&)>& shows_fault);

}  // namespace ridgeline::lab
