// Python's arithmetic on plain numbers, for the `on_numbers` of rows. Integers wrap at 64 bits.
#pragma once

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

/// `Function` takes a double.
template <auto Function>
Scalar number_function(Scalar a, Scalar /*unused*/, DType /*unused*/) {
  return Function(a.to_double());
}

inline Scalar negate_number(Scalar a, Scalar /*unused*/, DType /*unused*/) {
  return a.is_floating_point() ? Scalar(-a.to_double())
                               : Scalar(-static_cast<std::uint64_t>(a.to_int()));
}

}  // namespace ridgeline::ops
