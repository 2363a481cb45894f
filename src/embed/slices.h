// The parts of a program that some of its results need.
#pragma once

#include "ir/program.h"

namespace ridgeline::embed {

/// Positions in a program's statements, in order.
using Slice = std::vector<std::size_t>;

/// Drops the statements and the intermediate values that nothing needs, such as those that made a
/// size a tensor.
void drop_dead_code(ir::Program& program);

/// Slices that may run one after the other, and that together do all that the program does. An
/// intermediate value that two of them need is computed in both.
std::vector<Slice> independent_slices(const ir::Program& program);

/// Whether the buffer is neither the caller's nor an output.
bool is_intermediate(const ir::Program& program, std::int32_t buffer);

}  // namespace ridgeline::embed
