// The values of prim::Constant nodes.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace ridgeline::torchscript {

/// `text` is the node's `value` attribute. A tensor constant, which must be 0-dim, gives its
/// number. Throws ValueError.
graph::Value parse_constant(std::string_view text, const graph::Type& type);

}  // namespace ridgeline::torchscript
