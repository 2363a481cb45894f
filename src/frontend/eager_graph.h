// The graph behind an eager call.
#pragma once

#include "ir/graph.h"

namespace ridgeline::frontend {

/// One node, whose arguments are the graph's inputs. For the `out` form, `out` is the first input.
/// A list of tensors becomes `list_length` inputs.
ir::Graph eager_graph(ir::Overload overload, std::size_t list_length = 0);

}  // namespace ridgeline::frontend
