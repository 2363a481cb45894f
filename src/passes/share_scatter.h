// Lets several threads run a scatter that has too few parallel indices, with the same result.
//
//   before:  for e in order:  t[index[e]] += v[e]
//   after:   for p < 2, e in order:  if index[e] is in half p of t:  t[index[e]] += v[e]
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Adds an outermost dimension of at most `parts` indices. Each owns a range of the target, and
/// goes through all the indices, so each element still gets its values in order.
void share_scatter(ir::Statement& statement, std::int64_t parts, ir::NumberProgram& numbers);

}  // namespace ridgeline::passes
