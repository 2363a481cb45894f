// The math functions that are straight-line vector code on a processor with fused multiply-add,
// beyond those of codegen/math.h. Unless noted, each serves float32 and float64. docs/accuracy.md
// has their errors.
#pragma once

#include <optional>

#include "codegen/lanes.h"

namespace ridgeline::cpu::functions {

using codegen::Lanes;

Lanes exp(Lanes x);
Lanes exp2(Lanes x);
Lanes expm1(Lanes x);
Lanes sinh(Lanes x);
Lanes cosh(Lanes x);
Lanes tanh(Lanes x);
Lanes erf(Lanes x);  ///< only float64
Lanes erfc(Lanes x);

Lanes log(Lanes x);
Lanes log2(Lanes x);
Lanes log10(Lanes x);
Lanes log1p(Lanes x);
Lanes pow(Lanes x, Lanes y);

Lanes asin(Lanes x);
Lanes acos(Lanes x);
Lanes atan(Lanes x);
Lanes atan2(Lanes y, Lanes x);

/// These two take only float32, and are right only up to this magnitude.
inline constexpr double greatest_angle = 1 << 16;
Lanes sin(Lanes x);
Lanes cos(Lanes x);

}  // namespace ridgeline::cpu::functions
