// The loop plan of a statement that reduces.
#pragma once

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// Tiles divide the results and never the values of one, so threads cannot change the bits.
LoopPlan plan_reduction(const ir::Statement& statement, const Hardware& hardware);

}  // namespace ridgeline::cpu
