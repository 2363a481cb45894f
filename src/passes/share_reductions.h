// Reduces the same values only once, as for `x.mean()` and `x.std()`, or `x.max()` and
// `x.argmax()`.
//
//   before:  s = sum(x);  t = sum(x);  out = s * t
//   after:   s = sum(x);  t = sum(x);  out = s * s
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Makes the readers of a repeated reduction read the first one's result, so that fusion drops the
/// repeat. Pointwise work is left alone, since computing it again often costs less than storing it.
/// Aliases must have been merged.
void share_reductions(ir::Program& program);

}  // namespace ridgeline::passes
