// The names by which users refer to a graph's inputs.
#pragma once

#include "ir/graph.h"

namespace ridgeline::ir {

/// PyTorch prints the input `x` as %x.1. This is `x`, or `x.1` if another input would be `x` too.
std::string short_name(std::span<const Input> inputs, std::size_t position);

/// The position of the input with that name, short or full. Throws ValueError.
std::size_t find_input(std::span<const Input> inputs, std::string_view name);

}  // namespace ridgeline::ir
