// The graph and the loop IR as text.
#pragma once

#include <string>

#include "ir/graph.h"

namespace ridgeline::ir {

/// Graph files hold this text, so every later release must read what it gives. It numbers the
/// values in the order of their lines, and is ASCII.
std::string print(const Graph& graph);

/// Whether an input's name may hold this character with no quotes around it.
bool is_plain_in_name(char character);

/// `graph` gives the names of inputs and operators.
std::string print(const Graph& graph, const Program& program);

/// An input's name, or such as "out0", "tmp7", "captured0" or "draws".
std::string source_name(const Graph& graph, const Program& program, const Access& access);

/// The operators that a statement came from: "add, mul".
std::string operator_names(const Graph& graph, const Statement& statement);

}  // namespace ridgeline::ir
