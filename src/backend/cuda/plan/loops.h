// The grid for a statement that needs no team of threads: it is pointwise, or it walks a dimension
// in order.
#pragma once

#include "backend/cuda/plan/grid_plan.h"

namespace ridgeline::cuda {

/// Vectors have at most `max_lanes`, and then need each `unit` operand's address to be a multiple
/// of their size. Throws ValueError if the parameters would be too many for a CUDA kernel.
GridPlan plan_loop(const ir::Statement& statement, const backend::Hardware& hardware,
                   int max_lanes);

}  // namespace ridgeline::cuda
