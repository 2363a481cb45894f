// The invariants of the graph and of the loop IR. With RIDGELINE_VERIFY set, as it is in the tests,
// they are checked after each pass.
#pragma once

#include "ir/graph.h"

namespace ridgeline::ir {

// Each throws RuntimeError, which names the node or the loop, and the invariant that it breaks.
void verify(const Graph& graph);
void verify(const Program& program);

}  // namespace ridgeline::ir
