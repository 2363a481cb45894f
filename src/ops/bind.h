// Checking a call's arguments against what a graph declares.
#pragma once

#include <span>
#include <vector>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

/// The value of each of the graph's inputs, by ValueId, with their buffers and numbers added to
/// `program`. Errors name the input at fault.
std::vector<Value> bind(const ir::Graph& graph, std::span<const Argument> arguments,
                        ir::Program& program);

/// The same for one more input, which declares no symbolic size.
Value bind_input(const ir::Graph& graph, std::size_t position, const Argument& argument,
                 ir::Program& program);

/// Adds the buffer of the graph's captured tensor `index` to `program`.
TensorValue bind_captured(const ir::Graph& graph, std::size_t index, ir::Program& program);

}  // namespace ridgeline::ops
