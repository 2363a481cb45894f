// The loop plan of a group that reduces.
#pragma once

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// Blocks divide the results and never the values of one, so threads cannot change the bits.
LoopPlan plan_reduction(const Group& group, const Hardware& hardware);

}  // namespace ridgeline::cpu
