// The parts of `tracer_rows`. Pickles hold the names of all these rows and of their parameters.
#pragma once

#include "graph/operator.h"

namespace ridgeline::graph {

std::vector<Row> python_number_rows();
std::vector<Row> numpy_rows();

}  // namespace ridgeline::graph
