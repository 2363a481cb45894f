// The back end for the host's processor.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/launch_writer.h"

namespace ridgeline::cpu {

const backend::Backend& the_backend();

/// Writes what `compile` would run, for a plan of this back end that copies from no other device.
record::Launch write_launch(const backend::LaunchPlan& plan, LaunchWriter& writer);

/// Whether that launch is one call, on one row, of a function that runs its body at every element.
/// With other row strides, the function does the same for any number of rows.
bool is_one_pointwise_row(const backend::LaunchPlan& plan);

}  // namespace ridgeline::cpu
