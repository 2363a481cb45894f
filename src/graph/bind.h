// Checking a call's arguments against what a graph declares.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace ridgeline::graph {

/// The value of each of the graph's inputs and captured tensors, by ValueId, with their buffers and
/// numbers added to `trace`. Errors name the input at fault.
std::vector<Value> bind(const Graph& graph, std::span<const Argument> arguments, Trace& trace);

/// The same for one more input, which declares no symbolic size.
Value bind_input(const Graph& graph, std::size_t position, const Argument& argument, Trace& trace);

/// Adds the buffer of the graph's captured tensor `index` to `trace`.
TensorValue bind_captured(const Graph& graph, std::size_t index, Trace& trace);

}  // namespace ridgeline::graph
