// Names for generated code in Linux's perf, which reads them from /tmp/perf-PID.map.
#pragma once

#include <string_view>

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// Names the code of each nest after `operators`. Code that plans share keeps its first name.
void name_for_perf(const LoopPlan& plan, std::string_view operators);

}  // namespace ridgeline::cpu
