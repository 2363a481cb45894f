// The values of prim::Constant nodes.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace ridgeline::torchscript {

/// `text` is the node's `value` attribute. A tensor constant, which must be 0-dim, gives its
/// number. Throws ValueError.
ir::Value parse_constant(std::string_view text, const ir::Type& type);

}  // namespace ridgeline::torchscript
