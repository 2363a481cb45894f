// Builds a value where it is going, so that a write to part of a tensor costs only that part.
//
//   before:  t = x;  t[i] = v;  u = t;  u[j] = w;  x = u
//   after:   x[i] = v;  x[j] = w
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Removes the copies of temporaries that fusion could not compute inside those copies: results of
/// scatters and scans, and of several writes. Aliases must have been merged.
void elide_copies(ir::Program& program);

}  // namespace ridgeline::passes
