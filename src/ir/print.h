// The graph and the loop IR as text, for people and for tests. Nothing reads it back.
#pragma once

#include <string>

#include "ir/graph.h"

namespace ridgeline::ir {

std::string print(const Graph& graph);

/// `graph` gives the names of inputs and operators.
std::string print(const Graph& graph, const Program& program);

/// An input's name, or such as "out0", "tmp7", "captured0" or "draws".
std::string source_name(const Graph& graph, const Program& program, const Access& access);

/// The operators that a statement came from: "add, mul".
std::string operator_names(const Graph& graph, const Statement& statement);

}  // namespace ridgeline::ir
