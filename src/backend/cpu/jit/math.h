// Where a CPU gets the math functions that codegen/math.h lacks.
#pragma once

#include <span>

#include "backend/cpu/jit/target.h"
#include "codegen/lanes.h"
#include "ir/primitives.h"

namespace ridgeline::cpu {

/// Inlines the function if functions.h has it. The rest are SLEEF's, or the C library's.
codegen::Lanes emit_math(const Target& target, ir::Primitive function,
                         std::span<const codegen::Lanes> inputs);

}  // namespace ridgeline::cpu
