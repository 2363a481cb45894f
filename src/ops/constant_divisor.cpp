#include "ops/constant_divisor.h"

#include <bit>
#include <cmath>
#include <limits>

#include "core/plain.h"
#include "core/promotion.h"

namespace ridgeline::ops {
namespace {

Scalar is_negative(Scalar divisor, Scalar /*unused*/, DType dtype) {
  return core::is_signed(dtype) && core::convert(dtype, divisor).to_int() < 0;
}

std::uint64_t magnitude(Scalar divisor, DType dtype) {
  const auto bits = static_cast<std::uint64_t>(core::convert(dtype, divisor).to_int());
  return is_negative(divisor, {}, dtype).to_bool() ? -bits : bits;
}

/// The least l for which 2^l is no less than the magnitude.
int ceil_log2(Scalar divisor, DType dtype) {
  return static_cast<int>(std::bit_width(magnitude(divisor, dtype) - 1));
}

/// For words of n bits: 2^(n + l) / magnitude, rounded up, less its top bit of 2^n.
Scalar multiplier(Scalar divisor, Scalar /*unused*/, DType dtype) {
  __extension__ using Uint128 = unsigned __int128;
  const std::uint64_t size = magnitude(divisor, dtype);
  const Uint128 excess = (Uint128{1} << ceil_log2(divisor, dtype)) - size;
  return static_cast<std::uint64_t>((excess << 8 * itemsize(dtype)) / size + 1);
}

Scalar first_shift(Scalar divisor, Scalar /*unused*/, DType dtype) {
  return std::min(ceil_log2(divisor, dtype), 1);
}

Scalar second_shift(Scalar divisor, Scalar /*unused*/, DType dtype) {
  return std::max(ceil_log2(divisor, dtype) - 1, 0);
}

/// Whether the number and its reciprocal are both powers of two that are normal in float32.
Scalar is_power_of_two(Scalar divisor, Scalar /*unused*/, DType /*unused*/) {
  constexpr double least = std::numeric_limits<float>::min();
  const double size = std::abs(divisor.to_double());
  int exponent = 0;
  return size >= least && size <= 1 / least && std::frexp(size, &exponent) == 0.5;
}

Scalar reciprocal_of(Scalar divisor, Scalar /*unused*/, DType /*unused*/) {
  return 1 / divisor.to_double();
}

}  // namespace

std::optional<Number> exact_reciprocal(Call& call, const Value& divisor) {
  if (divisor.is_tensor() || !is_power_of_two(divisor.number().value, {}, {}).to_bool())
    return std::nullopt;
  call.numbers().pin(call.numbers().apply(is_power_of_two, divisor.number()));
  return call.numbers().apply(reciprocal_of, divisor.number());
}

Element divide_by_number(Call& call, Pointwise& op, Element dividend, Number divisor,
                         Rounding rounding) {
  const DType dtype = op.dtype();
  const DType word = detail::integer_dtype(itemsize(dtype), /*is_signed=*/false);
  const auto derived = [&](NumberFunction function) {
    return call.numbers().apply(function, divisor, {}, dtype);
  };
  const auto divide_magnitude = [&](Element size) {
    const auto read = [&](NumberFunction it) { return op.rounded(derived(it)).to(word); };
    const Element n = size.to(word);
    const Element high = n.apply(Primitive::multiply_high, {read(multiplier)});
    const Element total = high + (n - high).apply(Primitive::shift_right, {read(first_shift)});
    return total.apply(Primitive::shift_right, {read(second_shift)}).to(dtype);
  };
  if (!core::is_signed(dtype)) return divide_magnitude(dividend);

  const bool by_negative = call.numbers().pin(derived(is_negative)).to_bool();
  if (rounding == Rounding::towards_zero) {
    const Element quotient = divide_magnitude(abs(dividend));
    return select(by_negative ? dividend > 0 : dividend < 0, -quotient, quotient);
  }
  // For a negative n and a positive d, floor(n / d) = ~(~n / d).
  const Element flips = -(by_negative ? dividend > 0 : dividend < 0).to(dtype);
  return divide_magnitude((by_negative ? -dividend : dividend) ^ flips) ^ flips;
}

}  // namespace ridgeline::ops
