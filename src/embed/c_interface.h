// The C functions of an exported kernel, and the header that declares them.
#pragma once

#include "embed/jit/library.h"
#include "embed/planner.h"

namespace ridgeline::embed {

/// Throws ValueError unless a C or C++ program can give a function this name.
void check_function_name(const std::string& name);

/// In the order of the header's declaration.
std::vector<Parameter> c_parameters(const Interface& interface);

/// The text of NAME.h.
std::string c_header(const Interface& interface, const Library& library);

}  // namespace ridgeline::embed
