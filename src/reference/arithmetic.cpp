#include "reference/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/philox.h"

namespace ridgeline::reference {
namespace {

using ir::Primitive;

[[noreturn]] void unknown(Primitive primitive) {
  fail<RuntimeError>("the reference has no {} for this dtype", info(primitive).name);
}

/// In double for float32 too, so that the result is all but correctly rounded.
double approximate(Primitive primitive, double a, double b) {
  int sign = 0;
  // clang-format off
  switch (primitive) {
    case Primitive::exp: return std::exp(a);
    case Primitive::exp2: return std::exp2(a);
    case Primitive::expm1: return std::expm1(a);
    case Primitive::log: return std::log(a);
    case Primitive::log2: return std::log2(a);
    case Primitive::log10: return std::log10(a);
    case Primitive::log1p: return std::log1p(a);
    case Primitive::sin: return std::sin(a);
    case Primitive::cos: return std::cos(a);
    case Primitive::tan: return std::tan(a);
    case Primitive::asin: return std::asin(a);
    case Primitive::acos: return std::acos(a);
    case Primitive::atan: return std::atan(a);
    case Primitive::sinh: return std::sinh(a);
    case Primitive::cosh: return std::cosh(a);
    case Primitive::tanh: return std::tanh(a);
    case Primitive::asinh: return std::asinh(a);
    case Primitive::acosh: return std::acosh(a);
    case Primitive::atanh: return std::atanh(a);
    case Primitive::erf: return std::erf(a);
    case Primitive::erfc: return std::erfc(a);
    case Primitive::pow: return std::pow(a, b);
    case Primitive::hypot: return std::hypot(a, b);
    case Primitive::atan2: return std::atan2(a, b);
    case Primitive::lgamma: return lgamma_r(a, &sign);
    default: unknown(primitive);
  }
  // clang-format on
}

template <class T>
Scalar on_floats(Primitive primitive, T a, T b, T c) {
  // clang-format off
  switch (primitive) {
    case Primitive::add: return a + b;
    case Primitive::subtract: return a - b;
    case Primitive::multiply: return a * b;
    case Primitive::divide: return a / b;
    case Primitive::fmod: return std::fmod(a, b);
    case Primitive::negate: return -a;
    case Primitive::multiply_add: return std::fma(a, b, c);
    case Primitive::less: return a < b;
    case Primitive::less_equal: return a <= b;
    case Primitive::equal: return a == b;
    case Primitive::minimum: return b < a || std::isnan(b) ? b : a;
    case Primitive::maximum: return a < b || std::isnan(b) ? b : a;
    case Primitive::abs: return std::abs(a);
    case Primitive::copysign: return std::copysign(a, b);
    case Primitive::sqrt: return std::sqrt(a);
    case Primitive::floor: return std::floor(a);
    case Primitive::ceil: return std::ceil(a);
    case Primitive::trunc: return std::trunc(a);
    case Primitive::round: return std::nearbyint(a);
    case Primitive::libm_log: return std::log(a);
    case Primitive::libm_cos: return std::cos(a);
    default: return approximate(primitive, a, b);
  }
  // clang-format on
}

std::uint64_t power(std::uint64_t base, std::uint64_t exponent) {
  if (exponent == 0) return 1;
  return (exponent % 2 != 0 ? base : 1) * power(base * base, exponent / 2);
}

std::uint64_t high_half(std::uint64_t a, std::uint64_t b, int bits) {
  __extension__ using Product = unsigned __int128;
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bits);
  return static_cast<std::uint64_t>(Product{a & mask} * (b & mask) >> bits);
}

/// `Wide` is uint64 for that dtype, and int64 for all others.
template <class Wide>
Scalar on_integers(Primitive primitive, int bits, Wide a, Wide b, Wide c) {
  const auto x = static_cast<std::uint64_t>(a);  // so that it wraps
  const auto y = static_cast<std::uint64_t>(b);
  const bool shifts_out = std::cmp_greater_equal(y, bits);
  const auto is_negative = [](Wide it) { return std::cmp_less(it, 0); };
  // clang-format off
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::multiply_high: return high_half(x, y, bits);
    case Primitive::divide: return std::cmp_equal(b, -1) ? Scalar(-x) : Scalar(a / (b == 0 ? 1 : b));
    case Primitive::negate: return -x;
    case Primitive::multiply_add: return x * y + c;
    case Primitive::less: return a < b;
    case Primitive::less_equal: return a <= b;
    case Primitive::equal: return a == b;
    case Primitive::minimum: return std::min(a, b);
    case Primitive::maximum: return std::max(a, b);
    case Primitive::abs: return is_negative(a) ? -x : x;
    case Primitive::bit_and: return a & b;
    case Primitive::bit_or: return a | b;
    case Primitive::bit_xor: return a ^ b;
    case Primitive::shift_left: return shifts_out ? 0 : x << y;
    case Primitive::shift_right: return shifts_out ? a >> 63 >> 1 : a >> b;
    case Primitive::random_low: return core::random_bits(x, y)[0];
    case Primitive::random_high: return core::random_bits(x, y)[1];
    case Primitive::integer_power: return is_negative(b) && x != 1 && -x != 1 ? 0 : power(x, y);
    default: unknown(primitive);
  }
  // clang-format on
}

}  // namespace

Scalar compute(Primitive primitive, DType dtype, Scalar a, Scalar b, Scalar c) {
  if (primitive == Primitive::cast) return a;
  if (primitive == Primitive::select) return a.to_bool() ? b : c;
  if (dtype == DType::float64) {
    return on_floats(primitive, a.to_double(), b.to_double(), c.to_double());
  }
  if (dtype == DType::float32) {
    const auto narrow = [](Scalar value) { return static_cast<float>(value.to_double()); };
    return on_floats(primitive, narrow(a), narrow(b), narrow(c));
  }
  if (dtype == DType::uint64)
    return on_integers<std::uint64_t>(primitive, 64, a.to_int(), b.to_int(), c.to_int());
  return on_integers(primitive, 8 * itemsize(dtype), a.to_int(), b.to_int(), c.to_int());
}

}  // namespace ridgeline::reference
