// Choosing which statements share a pass.
#pragma once

#include <vector>

#include "passes/group.h"

namespace ridgeline::passes {

enum class Fusion : std::uint8_t { across_operators, within_operators };

/// Groups that, run in order, leave in the outputs and in the caller's tensors the bits that the
/// statements would. The trace's aliases must have been merged. Takes time linear in the trace.
std::vector<Group> fuse(ir::Trace& trace, Fusion fusion);

}  // namespace ridgeline::passes
