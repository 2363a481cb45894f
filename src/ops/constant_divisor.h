// Dividing by a plain number, with a multiplication. No vector unit divides integers, and each
// divides floats several times more slowly than it multiplies them.
//
// For integers this is the method of Granlund and Montgomery, "Division by Invariant Integers using
// Multiplication" (1994). The multiplier is a run-time number, so one plan serves all divisors of
// one sign.
#pragma once

#include "ops/pointwise.h"

namespace ridgeline::ops {

enum class Rounding : std::uint8_t { down, towards_zero };

/// `dividend` has the integer dtype of `op`, as which `divisor` must not be zero.
Element divide_by_number(Call& call, Pointwise& op, Element dividend, Number divisor,
                         Rounding rounding);

/// The reciprocal of a number that is a power of two, since a product with that has the quotient's
/// bits in float32 and float64. Only such a divisor is guarded, so a plan that divides serves all.
std::optional<Number> exact_reciprocal(Call& call, const Value& divisor);

}  // namespace ridgeline::ops
