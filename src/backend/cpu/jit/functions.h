// Exponentials, logarithms, powers and erfc in float64, which NumPy's users spend their time in, as
// straight-line vector code. docs/accuracy.md has their errors.
#pragma once

#include <optional>

#include "codegen/lanes.h"
#include "ir/primitives.h"

namespace ridgeline::cpu {

/// Absent for other functions and dtypes. The code suits only processors with fused multiply-add.
std::optional<codegen::Lanes> inlined_float64(ir::Primitive function,
                                              std::span<const codegen::Lanes> inputs);

}  // namespace ridgeline::cpu
