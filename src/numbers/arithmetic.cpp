// The operations that TorchScript has on numbers, and those that Python has.

#include <algorithm>
#include <cmath>
#include <functional>

#include "numbers/families.h"

namespace ridgeline::numbers {
namespace {

template <class Arithmetic>
Scalar wrapping(Scalar a, Scalar b, Arithmetic arithmetic) {
  if (either_is_real(a, b)) return arithmetic(a.to_double(), b.to_double());
  return arithmetic(static_cast<std::uint64_t>(a.to_int()), static_cast<std::uint64_t>(b.to_int()));
}

template <class Comparison>
bool compare(Scalar a, Scalar b, Comparison comparison) {
  return either_is_real(a, b) ? comparison(a.to_double(), b.to_double())
                              : comparison(a.to_int(), b.to_int());
}

Scalar negated(Scalar a) {
  return a.is_floating_point() ? Scalar(-a.to_double()) : wrapping(0, a, std::minus());
}

Result truncated_quotient(Scalar a, Scalar b) {
  if (b.to_int() == 0) return {};
  return b.to_int() == -1 ? negated(a) : a.to_int() / b.to_int();
}

/// It has the sign of `b`, unless it is zero.
Result floored_remainder(Scalar a, Scalar b) {
  const auto take_sign = [](auto rest, auto divisor) -> Scalar {
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
  };
  if (either_is_real(a, b))
    return take_sign(std::fmod(a.to_double(), b.to_double()), b.to_double());
  const std::int64_t divisor = b.to_int();
  if (divisor == 0) return {};
  return take_sign(divisor == -1 ? 0 : a.to_int() % divisor, divisor);
}

/// Of floats, it goes by the exact remainder, so 1.0 // 0.1 is 9.
Result floored_quotient(Scalar a, Scalar b) {
  if (!either_is_real(a, b)) {
    if (b.to_int() == 0) return {};
    const bool rounded_up =
        floored_remainder(a, b)->to_bool() && (a.to_int() < 0) != (b.to_int() < 0);
    return truncated_quotient(a, b)->to_int() - (rounded_up ? 1 : 0);
  }
  const double divisor = b.to_double();
  if (divisor == 0) return a.to_double() / divisor;
  const double rest = std::fmod(a.to_double(), divisor);
  const double nearly =
      (a.to_double() - rest) / divisor - (rest != 0 && (rest < 0) != (divisor < 0) ? 1 : 0);
  if (nearly == 0) return std::copysign(0.0, a.to_double() / divisor);
  return nearly - std::floor(nearly) > 0.5 ? std::floor(nearly) + 1 : std::floor(nearly);
}

Scalar wrapping_power(Scalar a, Scalar b) {
  if (either_is_real(a, b) || b.to_int() < 0) return std::pow(a.to_double(), b.to_double());
  std::uint64_t power = 1;
  for (int bit = 62; bit >= 0; --bit)
    power *= power * ((b.to_int() >> bit & 1) != 0 ? a.to_int() : 1);
  return power;
}

/// Two bools give a bool.
template <class Bitwise>
Result on_bits(Scalar a, Scalar b, Bitwise bitwise) {
  if (either_is_real(a, b)) return {};
  const std::int64_t bits = bitwise(a.to_int(), b.to_int());
  return std::max(a.kind(), b.kind()) == Scalar::Kind::boolean ? Scalar(bits != 0) : Scalar(bits);
}

Result shifted(Scalar a, Scalar b, bool left) {
  if (either_is_real(a, b)) return {};
  const auto count = static_cast<std::uint64_t>(b.to_int());
  if (left) return count < 64 ? a.to_int() << count : 0;
  return a.to_int() >> std::min<std::uint64_t>(count, 63);
}

Scalar to_whole(Scalar a, double rounded) {
  return (a.is_floating_point() ? Scalar(rounded) : a).to_int();
}

/// An int has no result if it overflows.
template <class Arithmetic>
Result checked(Scalar a, Scalar b, Arithmetic arithmetic) {
  if (either_is_real(a, b)) return arithmetic(a.to_double(), b.to_double());
  __extension__ using Wide = __int128;
  const Wide result = arithmetic(Wide{a.to_int()}, Wide{b.to_int()});
  if (result != static_cast<std::int64_t>(result)) return {};
  return static_cast<std::int64_t>(result);
}

/// Python divides and compares ints without rounding them first.
bool are_exact_doubles(Scalar a, Scalar b) {
  const auto is_exact = [](Scalar it) {
    constexpr std::int64_t limit = std::int64_t{1} << 53;
    return it.is_floating_point() || (it.to_int() >= -limit && it.to_int() <= limit);
  };
  return is_exact(a) && is_exact(b);
}

template <class Comparison>
Result compare_exactly(Scalar a, Scalar b, Comparison comparison) {
  if (either_is_real(a, b) && !are_exact_doubles(a, b)) return {};
  return compare(a, b, comparison);
}

Result checked_negation(Scalar a) {
  return a.is_floating_point() ? negated(a) : checked(0, a, std::minus());
}

Result python_remainder(Scalar a, Scalar b) {
  if (!b.to_bool()) return {};
  const Scalar rest = *floored_remainder(a, b);
  return rest.is_floating_point() ? std::copysign(rest.to_double(), b.to_double()) : rest;
}

Result python_floor_quotient(Scalar a, Scalar b) {
  const bool overflows = !either_is_real(a, b) && a.to_int() == INT64_MIN && b.to_int() == -1;
  return b.to_bool() && !overflows ? floored_quotient(a, b) : Result();
}

/// An int to a negative power is a float, so the tracer asks for that as a power of floats.
Result checked_power(Scalar a, Scalar b) {
  if (either_is_real(a, b) || b.to_int() < 0) return {};
  Result power = 1;
  for (int bit = 62; bit >= 0 && power; --bit) {
    power = checked(*power, *power, std::multiplies());
    if (power && (b.to_int() >> bit & 1) != 0) power = checked(*power, a, std::multiplies());
  }
  return power;
}

/// Python raises, or gives a complex number, in most cases where C's result is not finite.
Result finite_power(Scalar a, Scalar b) {
  const double power = std::pow(a.to_double(), b.to_double());
  return (either_is_real(a, b) || b.to_int() < 0) && std::isfinite(power) ? power : Result();
}

Result checked_shift(Scalar a, Scalar b) {
  const Result factor = checked_power(2, b);
  return factor && !a.is_floating_point() ? checked(a, *factor, std::multiplies()) : Result();
}

Result as_int(Result result) { return result ? result->to_int() : result; }

}  // namespace

Result as_torchscript(Operation operation, Scalar a, Scalar b) {
  using enum Operation;
  const double real = a.to_double();
  // clang-format off
  switch (operation) {
    case add: return wrapping(a, b, std::plus());
    case subtract: return wrapping(a, b, std::minus());
    case reversed_subtract: return wrapping(b, a, std::minus());
    case multiply: return wrapping(a, b, std::multiplies());
    case negate: return negated(a);
    case magnitude: return std::signbit(real) ? negated(a) : a;
    case minimum: return compare(b, a, std::less()) ? b : a;
    case maximum: return compare(b, a, std::greater()) ? b : a;
    case divide: return real / b.to_double();
    case floor_divide: return floored_quotient(a, b);
    case truncated_divide: return truncated_quotient(a, b);
    case remainder: return floored_remainder(a, b);
    case power: return wrapping_power(a, b);
    case equal: return compare(a, b, std::equal_to());
    case not_equal: return compare(a, b, std::not_equal_to());
    case less: return compare(a, b, std::less());
    case less_equal: return compare(a, b, std::less_equal());
    case greater: return compare(a, b, std::greater());
    case greater_equal: return compare(a, b, std::greater_equal());
    case bit_and: return on_bits(a, b, std::bit_and());
    case bit_or: return on_bits(a, b, std::bit_or());
    case bit_xor: return on_bits(a, b, std::bit_xor());
    case shift_left: return shifted(a, b, /*left=*/true);
    case shift_right: return shifted(a, b, /*left=*/false);
    case floor: return to_whole(a, std::floor(real));
    case ceil: return to_whole(a, std::ceil(real));
    case sqrt: return std::sqrt(real);
    case exp: return std::exp(real);
    case log: return std::log(real);
    case log10: return std::log10(real);
    case sin: return std::sin(real);
    case cos: return std::cos(real);
    case tan: return std::tan(real);
    case tanh: return std::tanh(real);
    case to_int: return a.to_int();
    case to_float: return real;
    case to_bool: return a.to_bool();
    default: return {};
  }
  // clang-format on
}

Result as_python(Operation operation, Scalar a, Scalar b) {
  using enum Operation;
  // clang-format off
  switch (operation) {
    case python_add: return checked(a, b, std::plus());
    case python_subtract: return checked(a, b, std::minus());
    case python_multiply: return checked(a, b, std::multiplies());
    case python_negate: return checked_negation(a);
    case python_magnitude: return std::signbit(a.to_double()) ? checked_negation(a) : a;
    case python_divide:
      return b.to_bool() && are_exact_doubles(a, b) ? a.to_double() / b.to_double() : Result();
    case python_floor_divide: return python_floor_quotient(a, b);
    case python_remainder: return numbers::python_remainder(a, b);
    case python_int_power: return checked_power(a, b);
    case python_float_power: return finite_power(a, b);
    case python_equal: return compare_exactly(a, b, std::equal_to());
    case python_not_equal: return compare_exactly(a, b, std::not_equal_to());
    case python_less: return compare_exactly(a, b, std::less());
    case python_less_equal: return compare_exactly(a, b, std::less_equal());
    case python_greater: return compare_exactly(a, b, std::greater());
    case python_greater_equal: return compare_exactly(a, b, std::greater_equal());
    case python_and: return as_int(on_bits(a, b, std::bit_and()));
    case python_or: return as_int(on_bits(a, b, std::bit_or()));
    case python_xor: return as_int(on_bits(a, b, std::bit_xor()));
    case python_shift_left: return checked_shift(a, b);
    case python_shift_right: return b.to_int() >= 0 ? shifted(a, b, /*left=*/false) : Result();
    default: return {};
  }
  // clang-format on
}

}  // namespace ridgeline::numbers
