// What the inlined functions share: the facts of a float format, and arithmetic in twice its bits.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cpu/jit/functions.h"

namespace ridgeline::cpu::functions {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The first if `x` is float32, and the second if it is float64.
template <class T>
T by_width(Lanes x, T for_float32, T for_float64) {
  return x.bits() == 32 ? for_float32 : for_float64;
}

inline int fraction_bits(Lanes x) { return by_width(x, 23, 52); }
inline int exponent_bias(Lanes x) { return by_width(x, 127, 1023); }
/// A sum with this has no fraction, so its low bits hold the other term, rounded to an integer.
inline double rounder(Lanes x) { return std::ldexp(1.5, fraction_bits(x)); }
/// A term that is this much smaller than another leaves their sum unchanged.
inline double negligible(Lanes x) { return std::ldexp(1, -fraction_bits(x) - 2); }

/// The coefficients of a Chebyshev fit, from the constant term up.
using Terms = std::initializer_list<double>;
inline Lanes polynomial(Lanes x, Terms for_float32, Terms for_float64) {
  return x.polynomial(by_width(x, for_float32, for_float64));
}

/// A constant with more bits than one float has: the sum of the two.
struct Constant {
  double high;
  double low;

  /// With a `high` that is exact in the format of `x`.
  Constant like(Lanes x) const {
    const double rounded = by_width<double>(x, static_cast<float>(high), high);
    return {rounded, (high - rounded) + low};
  }
};

/// The same for a vector.
struct Wide {
  Lanes high;
  Lanes low;
};

/// Exact if `larger` is zero, or no smaller in magnitude.
inline Wide sum(Lanes larger, Lanes smaller) {
  const Lanes high = larger + smaller;
  return {high, (larger - high) + smaller};
}

/// Exact.
inline Wide product(Lanes a, Lanes::Term b) {
  const Lanes high = a * b;
  return {high, a.fma(b, -high)};
}

/// ln 2, with a first part so short that its product with any exponent is exact.
inline Constant short_ln2(Lanes x) {
  return by_width<Constant>(x, {0x1.62e4p-1, 0x1.7f7d1cf79abcap-20},
                            {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45});
}

/// exp(x + x_low) * factor, where `x_low` is tiny.
Lanes scaled_exp(Lanes x, std::optional<Lanes> x_low = {}, std::optional<Lanes> factor = {});

}  // namespace ridgeline::cpu::functions
