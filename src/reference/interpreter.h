// The reference interpreter: one statement, one element and one primitive at a time. It shares
// nothing with the planner or the code generator, whose work it exists to check.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"
#include "ridgeline/generator.h"

namespace ridgeline::reference {

std::vector<Tensor> run(const ir::Graph& graph, std::span<const Argument> arguments,
                        Generator& generator);

}  // namespace ridgeline::reference
