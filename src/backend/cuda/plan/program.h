// Divides a program into CUDA kernels.
#pragma once

#include <functional>

#include "backend/cuda/plan/grid_plan.h"
#include "passes/row_fusion.h"

namespace ridgeline::cuda {

/// The statements of one CUDA kernel.
struct Work : passes::RowRun {
  /// The grid whose vectors have at most this many lanes. It needs each `unit` operand's address
  /// to be a multiple of their size. It does not point into the program.
  std::function<GridPlan(int)> grid;
};

/// Covers the statements in order, after moving any that are independent.
std::vector<Work> plan_program(ir::Program& program, passes::Fusion fusion,
                               const backend::Hardware& hardware);

}  // namespace ridgeline::cuda
