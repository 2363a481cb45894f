// From a Graph to the text of a graph file.
#pragma once

#include "core/files.h"
#include "ir/graph.h"

namespace ridgeline::rlg {

/// The graph must outlive the result. Throws ValueError, before anything is written, if the file
/// would be refused or its kernel could not run.
core::Writer writer_of(const ir::Graph& graph);

}  // namespace ridgeline::rlg
