// From a graph to its trace.
#pragma once

#include <span>

#include "graph/graph.h"
#include "graph/trace.h"

namespace ridgeline::graph {

/// Runs the graph on the arguments' layouts and numbers, and touches no element. Everything that
/// makes a call invalid is raised here, before anything is written.
Trace specialise(const Graph& graph, std::span<const Argument> arguments);

}  // namespace ridgeline::graph
