// The long tail of math functions, from the SLEEF library.
#pragma once

#include <span>

#include "backend/cpu/jit/target.h"
#include "codegen/lanes.h"
#include "ir/primitives.h"

namespace ridgeline::cpu {

/// Emits calls, one for each of the target's vectors.
codegen::Lanes call_sleef(const Target& target, ir::Primitive function,
                          std::span<const codegen::Lanes> inputs);

}  // namespace ridgeline::cpu
