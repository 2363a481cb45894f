// Division of 64-bit integers in vectors, for which no processor has an instruction.
#pragma once

#include "codegen/lanes.h"

namespace ridgeline::cpu {

/// The exact quotient of two unsigned integers. No divisor may be zero. It beats the scalar
/// instruction only with AVX-512, which can multiply such integers and convert them to floats.
codegen::Lanes divide_by_floats(codegen::Lanes dividend, codegen::Lanes divisor);

}  // namespace ridgeline::cpu
