// The primitives on one element, in plain C++ and libm.
#pragma once

#include "ir/primitives.h"

namespace ridgeline::reference {

/// Any primitive from `cast` on, with inputs of `dtype`. The caller converts the result to its own.
Scalar compute(ir::Primitive primitive, DType dtype, Scalar a, Scalar b = {}, Scalar c = {});

}  // namespace ridgeline::reference
