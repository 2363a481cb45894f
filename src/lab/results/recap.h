// The few lines in plain words that close the table of a long run.
#pragma once

#include <string>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// A line for each suite, and one on the checks. It is empty for a run of one suite, whose table is
/// short enough to read.
std::string recap(const Results& results);

}  // namespace ridgeline::lab
