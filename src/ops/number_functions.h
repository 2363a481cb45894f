// Python's arithmetic on plain numbers, for the `on_numbers` of operators. Integers wrap at 64
// bits.
#pragma once

#include <cmath>

#include "core/fail.h"
#include "core/plain.h"
#include "ops/vocabulary.h"

namespace ridgeline::ops {

inline bool either_is_real(Scalar a, Scalar b) {
  return a.is_floating_point() || b.is_floating_point();
}

/// Floats if either is one, and otherwise integers.
template <class Operation>
Scalar number_arithmetic(Scalar a, Scalar b, DType /*unused*/) {
  if (either_is_real(a, b)) return Operation()(a.to_double(), b.to_double());
  return Operation()(static_cast<std::uint64_t>(a.to_int()),
                     static_cast<std::uint64_t>(b.to_int()));
}

template <class Comparison>
Scalar number_comparison(Scalar a, Scalar b, DType /*unused*/) {
  return either_is_real(a, b) ? Comparison()(a.to_double(), b.to_double())
                              : Comparison()(a.to_int(), b.to_int());
}

template <double (*Function)(double)>
Scalar number_function(Scalar a, Scalar /*unused*/, DType /*unused*/) {
  return Function(a.to_double());
}

inline Scalar negate_number(Scalar a, Scalar /*unused*/, DType /*unused*/) {
  return a.is_floating_point() ? Scalar(-a.to_double())
                               : Scalar(-static_cast<std::uint64_t>(a.to_int()));
}

/// Gives `a`. Throws RuntimeError if it is 0 as `dtype`.
inline Scalar nonzero_number(Scalar a, Scalar /*unused*/, DType dtype) {
  if (!core::convert(dtype, a).to_bool()) fail<RuntimeError>("integer division by zero");
  return a;
}

inline Scalar truncated_integer_quotient(Scalar a, Scalar b, DType dtype) {
  const std::int64_t divisor = nonzero_number(b, {}, DType::int64).to_int();
  return divisor == -1 ? negate_number(a, {}, dtype) : a.to_int() / divisor;
}

/// It has the sign of `b`, unless it is zero.
inline Scalar floored_remainder(Scalar a, Scalar b, DType /*unused*/) {
  const auto take_sign = [](auto rest, auto divisor) -> Scalar {
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
  };
  if (either_is_real(a, b))
    return take_sign(std::fmod(a.to_double(), b.to_double()), b.to_double());
  const std::int64_t divisor = nonzero_number(b, {}, DType::int64).to_int();
  return take_sign(divisor == -1 ? 0 : a.to_int() % divisor, divisor);
}

/// Of floats, it goes by the exact remainder, so 1.0 // 0.1 is 9.
inline Scalar floored_quotient(Scalar a, Scalar b, DType dtype) {
  if (!either_is_real(a, b)) {
    const bool rounded_up =
        floored_remainder(a, b, dtype).to_bool() && (a.to_int() < 0) != (b.to_int() < 0);
    return truncated_integer_quotient(a, b, dtype).to_int() - (rounded_up ? 1 : 0);
  }
  const double divisor = b.to_double();
  if (divisor == 0) return a.to_double() / divisor;
  const double rest = std::fmod(a.to_double(), divisor);
  const double nearly =
      (a.to_double() - rest) / divisor - (rest != 0 && (rest < 0) != (divisor < 0) ? 1 : 0);
  if (nearly == 0) return std::copysign(0.0, a.to_double() / divisor);
  return nearly - std::floor(nearly) > 0.5 ? std::floor(nearly) + 1 : std::floor(nearly);
}

}  // namespace ridgeline::ops
