// Lets the readers of a buffer that was written in segments, as by `cat` or `pad`, fuse with the
// writers of those segments.
//
//   before:  t[:n] = -a;  t[n:] = b;  out = t * c
//   after:   t[:n] = -a;  t[n:] = b;  out[:n] = t[:n] * c[:n];  out[n:] = t[n:] * c[n:]
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Cuts each statement that reads across segments, so that each read stays within one. A window
/// over a padded image becomes an interior, which never looks at the padding, and thin borders. The
/// buffer that it writes then has segments too, so the split spreads to its own readers.
void split_at_joins(ir::Program& program);

}  // namespace ridgeline::passes
