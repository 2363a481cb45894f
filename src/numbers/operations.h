// Arithmetic on plain numbers, which a call does before its loops run.
//
// Exported libraries carry this folder, so it neither allocates nor throws.
#pragma once

#include <optional>

#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"

namespace ridgeline::numbers {

/// A pure function of the numbers `a` and `b`, and of a dtype. Most ignore some of the three.
// clang-format off
enum class Operation : std::uint8_t {
  // As in TorchScript. The result is a float if either operand is, and integers wrap at 64 bits.
  // An integer has no quotient or remainder by zero, and a float has no bits.
  add, subtract, reversed_subtract, multiply, negate, magnitude, minimum, maximum,
  divide, floor_divide, truncated_divide, remainder, power,
  equal, not_equal, less, less_equal, greater, greater_equal,
  bit_and, bit_or, bit_xor, shift_left, shift_right,
  floor, ceil, sqrt, exp, log, log10, sin, cos, tan, tanh,
  to_int, to_float, to_bool,

  // Exactly as in Python. There is no result where Python would raise, or would need an int beyond
  // 64 bits, or would give a result of another kind.
  python_add, python_subtract, python_multiply, python_negate, python_magnitude,
  python_divide, python_floor_divide, python_remainder, python_int_power, python_float_power,
  python_equal, python_not_equal, python_less, python_less_equal, python_greater,
  python_greater_equal,
  python_and, python_or, python_xor, python_shift_left, python_shift_right,

  // These give `a`, if it passes.
  nonzero,  ///< it is not 0 as the dtype
  fitting,  ///< it is within the dtype's range, by PyTorch's rules for `fill_`
  exact,    ///< the dtype holds this integer

  // For the divisor `a`, as the dtype. ops/constant_divisor.h has the method.
  is_negative, is_power_of_two, multiplier, first_shift, second_shift,

  // For the index `a` into `b` elements. A negative one counts from the end.
  from_front, forward_bound, backward_bound,
  is_up_to,      ///< 0 <= a <= b
  slice_length,  ///< of a slice with the step `b`, whose bounds are `a` apart

  // For dropout's probability `a`.
  dropout_rate,       ///< a `DropoutRate`
  dropout_threshold,  ///< the least draw that keeps an element
  dropout_factor,     ///< of a kept element; there is none if the threshold is too coarse for it

  special_exponent,  ///< `a` as a float if a power of it needs no logarithm, and otherwise NaN
  random_range,      ///< how many integers are in [a, b), if there are some and the dtype holds all
};
// clang-format on

/// Absent if the operation has no result for these operands.
std::optional<Scalar> evaluate(Operation operation, Scalar a, Scalar b = {}, DType dtype = {});

/// The probabilities that PyTorch treats apart.
enum DropoutRate : std::uint8_t { drops_none, drops_some, drops_all };

inline constexpr std::int64_t dropout_draws = 1 << 16;
/// How many of those draws keep an element.
std::int64_t kept_draws(double p);
/// By how much rounding p to a threshold changes the result's mean, as a fraction of it.
double dropout_bias(double p);

}  // namespace ridgeline::numbers
