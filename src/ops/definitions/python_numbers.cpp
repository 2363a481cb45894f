// Python's arithmetic on the numbers of a fused function.
//
// Each operation gives exactly what Python gives, or throws: where Python would raise, or would
// need an int beyond 64 bits, or would give a result of another kind. The function is then traced
// again, and Python itself does that arithmetic.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

void require(bool holds) {
  if (!holds) fail<ValueError>("these numbers need Python's own arithmetic");
}

/// Python divides and compares ints without rounding them first.
double exact_double(Scalar a) {
  constexpr std::int64_t limit = std::int64_t{1} << 53;
  require(a.is_floating_point() || (a.to_int() >= -limit && a.to_int() <= limit));
  return a.to_double();
}

template <class Operation>
Scalar ring_operation(Scalar a, Scalar b, DType /*unused*/) {
  if (either_is_real(a, b)) return Operation()(a.to_double(), b.to_double());
  __extension__ using Wide = __int128;
  const Wide result = Operation()(Wide{a.to_int()}, Wide{b.to_int()});
  require(result == static_cast<std::int64_t>(result));
  return static_cast<std::int64_t>(result);
}

Scalar true_quotient(Scalar a, Scalar b, DType /*unused*/) {
  require(b.to_bool());
  return exact_double(a) / exact_double(b);
}

Scalar remainder(Scalar a, Scalar b, DType dtype) {
  require(b.to_bool());
  const Scalar rest = floored_remainder(a, b, dtype);
  return rest.is_floating_point() ? std::copysign(rest.to_double(), b.to_double()) : rest;
}

Scalar floor_quotient(Scalar a, Scalar b, DType dtype) {
  require(b.to_bool() && (either_is_real(a, b) || a.to_int() != INT64_MIN || b.to_int() != -1));
  return floored_quotient(a, b, dtype);
}

/// An int to a negative power is a float, so the tracer asks for that as `float_pow`.
Scalar integer_power(Scalar a, Scalar b, DType dtype) {
  require(!either_is_real(a, b) && b.to_int() >= 0);
  Scalar power = 1;
  for (int bit = 62; bit >= 0; --bit) {
    power = ring_operation<std::multiplies<>>(power, power, dtype);
    if ((b.to_int() >> bit & 1) != 0) power = ring_operation<std::multiplies<>>(power, a, dtype);
  }
  return power;
}

/// Python raises, or gives a complex number, in most cases where C's result is not finite.
Scalar float_power(Scalar a, Scalar b, DType /*unused*/) {
  require(either_is_real(a, b) || b.to_int() < 0);
  const double power = std::pow(a.to_double(), b.to_double());
  require(std::isfinite(power));
  return power;
}

template <class Operation>
Scalar bitwise(Scalar a, Scalar b, DType /*unused*/) {
  require(!either_is_real(a, b));
  return Operation()(a.to_int(), b.to_int());
}

Scalar left_shift(Scalar a, Scalar b, DType dtype) {
  require(!a.is_floating_point());
  return ring_operation<std::multiplies<>>(a, integer_power(2, b, dtype), dtype);
}

Scalar right_shift(Scalar a, Scalar b, DType /*unused*/) {
  require(!either_is_real(a, b) && b.to_int() >= 0);
  return a.to_int() >> std::min<std::int64_t>(b.to_int(), 63);
}

Scalar negation(Scalar a, Scalar /*unused*/, DType dtype) {
  return a.is_floating_point() ? -a.to_double() : ring_operation<std::minus<>>(0, a, dtype);
}

Scalar magnitude(Scalar a, Scalar b, DType dtype) {
  return std::signbit(a.to_double()) ? negation(a, b, dtype) : a;
}

template <class Comparison>
Scalar comparison(Scalar a, Scalar b, DType /*unused*/) {
  return either_is_real(a, b) ? Comparison()(exact_double(a), exact_double(b))
                              : Comparison()(a.to_int(), b.to_int());
}

/// By their names in Python's module `operator`.
constexpr std::pair<std::string_view, NumberFunction> operations[] = {
    {"add", ring_operation<std::plus<>>},
    {"sub", ring_operation<std::minus<>>},
    {"mul", ring_operation<std::multiplies<>>},
    {"truediv", true_quotient},
    {"floordiv", floor_quotient},
    {"mod", remainder},
    {"pow", integer_power},
    {"float_pow", float_power},
    {"and", bitwise<std::bit_and<>>},
    {"or", bitwise<std::bit_or<>>},
    {"xor", bitwise<std::bit_xor<>>},
    {"lshift", left_shift},
    {"rshift", right_shift},
    {"neg", negation},
    {"abs", magnitude},
    {"lt", comparison<std::less<>>},
    {"le", comparison<std::less_equal<>>},
    {"eq", comparison<std::equal_to<>>},
    {"ne", comparison<std::not_equal_to<>>},
    {"gt", comparison<std::greater<>>},
    {"ge", comparison<std::greater_equal<>>}};

Value arithmetic(Call& call) {
  const auto& wanted = call.text("operation");
  for (const auto& [name, function] : operations) {
    if (name == wanted) return call.numbers().apply(function, call.number("a"), call.number("b"));
  }
  fail<ValueError>("'{:.40}' is no operation on numbers", wanted);
}

}  // namespace

extern const Definitions python_number_operators = {
    {"tracer::arithmetic(Text operation, Number a, Number b=0)", "", is_internal, arithmetic},
};

}  // namespace ridgeline::ops
