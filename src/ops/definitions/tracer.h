// The parts of `tracer_rows`. Pickles hold the names of all these rows and of their parameters.
#pragma once

#include "ops/table.h"

namespace ridgeline::ops {

std::vector<Row> python_number_rows();
std::vector<Row> numpy_rows();

}  // namespace ridgeline::ops
