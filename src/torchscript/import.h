// From TorchScript IR text to a Graph.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace ridgeline::torchscript {

/// With `dynamic`, an input's declared size becomes free unless the graph also gives that number as
/// a literal size, which tracing may have copied from it. Errors give the file, line and column.
graph::Graph import(std::string_view text, std::string_view source_name, bool dynamic);

}  // namespace ridgeline::torchscript
