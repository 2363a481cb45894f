// The primitives on one element, in plain C++ and libm.
#pragma once

#include "ir/body.h"

namespace ridgeline::reference {

/// `dtype` is that of the first input. The caller converts the result to the instruction's dtype.
Scalar compute(ir::Primitive primitive, DType dtype, Scalar a, Scalar b = {}, Scalar c = {});

}  // namespace ridgeline::reference
