// Lets the readers of a concatenation fuse with the writers of its segments.
//
//   before:  t[:n] = -a;  t[n:] = b;  out = t * c
//   after:   t[:n] = -a;  t[n:] = b;  out[:n] = t[:n] * c[:n];  out[n:] = t[n:] * c[n:]
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Splits each statement that reads across a buffer's segments into one for each segment. The
/// buffer that it writes then has segments too, so the split spreads to its own readers.
void split_at_joins(ir::Program& program);

}  // namespace ridgeline::passes
