// `evaluate`, with the operations that prepare the numbers of particular operators.

#include <bit>
#include <cmath>
#include <limits>

#include "core/convert.h"
#include "core/slices.h"
#include "numbers/families.h"

namespace ridgeline::numbers {
namespace {

Result if_so(bool holds, Scalar value) { return holds ? value : Result(); }

/// An integer that divides others, as their dtype has it.
struct Divisor {
  Divisor(Scalar number, DType dtype)
      : value(core::convert(dtype, number).to_int()),
        is_negative(core::is_signed(dtype) && value < 0),
        magnitude(is_negative ? -static_cast<std::uint64_t>(value) : value),
        ceil_log2(static_cast<int>(std::bit_width(magnitude - 1))),
        word_bits(static_cast<int>(8 * itemsize(dtype))) {}

  /// 2^(word_bits + ceil_log2) / magnitude, rounded up, less its top bit of 2^word_bits.
  Result multiplier() const {
    if (magnitude == 0) return {};
    __extension__ using Uint128 = unsigned __int128;
    const Uint128 excess = (Uint128{1} << ceil_log2) - magnitude;
    return static_cast<std::uint64_t>((excess << word_bits) / magnitude + 1);
  }

  std::int64_t value;
  bool is_negative;
  std::uint64_t magnitude;
  int ceil_log2;  ///< the least l for which 2^l is no less than the magnitude
  int word_bits;
};

/// Whether the number and its reciprocal are both powers of two that are normal in float32.
bool has_exact_reciprocal(double divisor) {
  constexpr double least = std::numeric_limits<float>::min();
  const double size = std::abs(divisor);
  int exponent = 0;
  return size >= least && size <= 1 / least && std::frexp(size, &exponent) == 0.5;
}

Result rate_of(double p) {
  if (p == 0) return int{drops_none};
  return if_so(p > 0 && p <= 1, int{p == 1 ? drops_all : drops_some});
}

// The threshold of p = 1 does not fit in 16 bits. It keeps nothing, and so does a factor of 0.

Scalar threshold_of(double p) { return dropout_draws - std::max<std::int64_t>(kept_draws(p), 1); }

Result factor_of(double p) {
  constexpr double max_bias = 0.01;  // Every p up to 0.999 is within it.
  return p == 1 ? Scalar(0.0) : if_so(std::abs(dropout_bias(p)) <= max_bias, 1 / (1 - p));
}

/// A square root reaches a half, and a few multiplications reach a small whole number.
Scalar exponent_if_special(double exponent) {
  constexpr double greatest = 16;
  const double size = std::abs(exponent);
  const bool is_special = size == 0.5 || (size <= greatest && size == std::floor(size));
  // Adding zero makes -0 the same as 0.
  return is_special ? exponent + 0.0 : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

/// Ties round to even, as Python's `round` does.
std::int64_t kept_draws(double p) { return dropout_draws - std::llrint(p * dropout_draws); }

double dropout_bias(double p) {
  return 1 / (1 - p) * static_cast<double>(kept_draws(p)) / dropout_draws - 1;
}

std::optional<Scalar> evaluate(Operation operation, Scalar a, Scalar b, DType dtype) {
  using enum Operation;
  if (operation < python_add) return as_torchscript(operation, a, b);
  if (operation < nonzero) return as_python(operation, a, b);
  const std::int64_t first = a.to_int();
  const std::int64_t second = b.to_int();
  // clang-format off
  switch (operation) {
    case nonzero: return if_so(core::convert(dtype, a).to_bool(), a);
    case fitting: return if_so(core::fits(dtype, a), a);
    case exact: return if_so(core::holds_exactly(dtype, first), a);
    case is_negative: return Divisor(a, dtype).is_negative;
    case is_power_of_two: return has_exact_reciprocal(a.to_double());
    case multiplier: return Divisor(a, dtype).multiplier();
    case first_shift: return std::min(Divisor(a, dtype).ceil_log2, 1);
    case second_shift: return std::max(Divisor(a, dtype).ceil_log2 - 1, 0);
    case from_front: return first + (first < 0 ? second : 0);
    case forward_bound: return core::slice_bound(first, second, /*forward=*/true);
    case backward_bound: return core::slice_bound(first, second, /*forward=*/false);
    case is_up_to: return first >= 0 && first <= second;
    case slice_length: return core::slice_length(first, second);
    case dropout_rate: return rate_of(a.to_double());
    case dropout_threshold: return threshold_of(a.to_double());
    case dropout_factor: return factor_of(a.to_double());
    case special_exponent: return exponent_if_special(a.to_double());
    case random_range:
      return if_so(first < second && core::holds_range(dtype, first, second - 1),
                   static_cast<std::uint64_t>(second) - static_cast<std::uint64_t>(first));
    default: return {};
  }
  // clang-format on
}

}  // namespace ridgeline::numbers
