// Rounding, powers and the elementary functions.

#include <bit>
#include <numbers>

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

template <Primitive Which>
constexpr auto real_function = primitive<to_float, Which>;

template <Primitive Which>
Element to_whole(Element x) {
  return x.is_real() ? x.apply(Which) : x;
}

Value round(Call& call) {
  const std::int64_t decimals = call.integer("decimals");
  if (decimals == 0) return pointwise<no_bool, to_whole<Primitive::round>>(call);
  Pointwise op(call, only_floats);
  const Element x = op.operand("input");
  const Element scale = op.unrounded(Number{std::pow(10, std::abs(static_cast<double>(decimals)))});
  return op.finish(decimals > 0 ? (x * scale).apply(Primitive::round) / scale
                                : (x / scale).apply(Primitive::round) * scale);
}

/// The exponents for which PyTorch has a formula.
struct Shortcut {
  double exponent;
  Element (*apply)(Element);
};
constexpr std::array<Shortcut, 8> shortcuts{{{0, [](Element x) { return x.constant(1); }},
                                             {1, [](Element x) { return x; }},
                                             {2, [](Element x) { return x * x; }},
                                             {3, [](Element x) { return x * x * x; }},
                                             {0.5, sqrt},
                                             {-0.5, [](Element x) { return 1 / sqrt(x); }},
                                             {-1, [](Element x) { return 1 / x; }},
                                             {-2, [](Element x) { return 1 / (x * x); }}}};

/// A product that has yet to be rounded: a * b, plus what the factors' own errors add to it.
struct Unrounded {
  Element a;
  Element b;
  std::optional<Element> excess{};
};

/// A float with its rounding error, if it has one.
struct Wide {
  Element high;
  std::optional<Element> low{};

  static Wide of(const Unrounded& product) {
    const Element high = product.a * product.b;
    if (!high.is_real()) return {high};
    const Element lost = multiply_add(product.a, product.b, -high);
    return {high, product.excess ? lost + *product.excess : lost};
  }
  Unrounded squared() const {
    return {high, high, low ? std::optional((high + high) * *low) : std::nullopt};
  }
  /// Requires that this has an error if `other` has.
  Unrounded times(const Wide& other) const {
    if (!low) return {high, other.high};
    const Element excess = *low * other.high;
    return {high, other.high, other.low ? multiply_add(high, *other.low, excess) : excess};
  }
};

/// Squares and multiplies, for an exponent beyond 1 or -1. Floats round only once at full size.
Element whole_power(Element base, std::int64_t exponent) {
  Wide factor{base};
  if (exponent < 0) {
    factor.high = 1 / base;
    factor.low = multiply_add(-factor.high, base, base.constant(1)) * factor.high;
  }
  const auto count = static_cast<std::uint64_t>(std::abs(exponent));
  std::optional<Unrounded> power;
  for (auto bit = std::bit_floor(count) / 2; bit > 0; bit /= 2) {
    power = (power ? Wide::of(*power) : factor).squared();
    if ((count & bit) != 0) power = Wide::of(*power).times(factor);
  }
  const auto [a, b, excess] = power.value();
  if (!excess) return a * b;
  // Beside an infinity the excess is not finite, and added to a zero it could change the sign.
  const Element plain = a * b;
  return select(abs(*excess) < abs(plain), multiply_add(a, b, *excess), plain);
}

Value pow(Call& call) {
  Pointwise op(call, call["exponent"].is_tensor() ? no_bool : common);
  if (!call["input"].is_tensor()) op.make_row_major();
  const Element base = op.operand("input");
  if (!call["exponent"].is_tensor()) {
    if (!base.is_real() && call.holds("exponent", Operation::less, 0)) {
      fail<RuntimeError>("an integer cannot be raised to the negative power {}",
                         to_string(call.number("exponent").value));
    }
    const double special = call.classify(Operation::special_exponent, "exponent").to_double();
    const auto* const shortcut = std::ranges::find(shortcuts, special, &Shortcut::exponent);
    if (shortcut != shortcuts.end()) return op.finish(shortcut->apply(base));
    if (!std::isnan(special) && op.dtype() != DType::bool_)
      return op.finish(whole_power(base, static_cast<std::int64_t>(special)));
  }
  return op.finish(base.apply(base.is_real() ? Primitive::pow : Primitive::integer_power,
                              {op.fitting(call["exponent"])}));
}

Value square(Call& call) {
  const TensorValue& input = call.tensor("input");
  // As `input ** 2` does.
  if (input.dtype == DType::bool_) {
    return call.copy(input, layout_like(input.layout, MemoryFormat::preserve), DType::int64);
  }
  return pointwise<common, [](Element x) { return x * x; }>(call);
}

Element logaddexp(Element a, Element b) {
  const Element high = maximum(a, b);
  const Element low = minimum(a, b);
  const Element gap = select(equal(a, b), 0, low - high);
  // The exponential would magnify the gap's rounding error by the gap's size, so that is put back.
  // Beside an infinity it is not finite, and not needed.
  const Element lost = (low - gap) - high;
  const Element ratio = exp(gap);
  return high + log1p(multiply_add(ratio, select(abs(lost) < 1, lost, 0), ratio));
}

Element xlogy(Element x, Element y) { return select(equal(x, 0) & !is_nan(y), 0, x * log(y)); }

Value logit(Call& call) {
  Pointwise op(call, to_float);
  Element x = op.operand("input");
  if (!call["eps"].is_none()) {
    const Element low = op.unrounded(call["eps"]);
    x = select(low < 0, x, select(x < low, low, minimum(x, 1 - low)));
  }
  // Near 1/2 the ratio is near 1, and its rounding would swamp its logarithm. There 2x - 1 is
  // exact, and so gives the ratio's distance from 1.
  const Element rest = 1 - x;
  return op.finish(select(x < 0.25, log(x / rest), log1p((2 * x - 1) / rest)));
}

constexpr double degree = std::numbers::pi / 180;

}  // namespace

extern const Definitions math_operators = {
    {"floor(Operand input)", "rounded down", exact_forms,
     pointwise<no_bool, to_whole<Primitive::floor>>, Operation::floor},
    {"ceil(Operand input)", "rounded up", exact_forms,
     pointwise<no_bool, to_whole<Primitive::ceil>>, Operation::ceil},
    {"trunc|fix(Tensor input)", "rounded towards zero", exact_forms,
     pointwise<no_bool, to_whole<Primitive::trunc>>},
    {"round(Tensor input, *, Int decimals=0)", "rounded to the nearest, and ties to even",
     exact_forms, round},
    {"frac(Tensor input)", "input - trunc(input)", exact_forms,
     pointwise<only_floats, [](Element x) { return x - x.apply(Primitive::trunc); }>},
    {"pow(Operand input, Operand exponent)", "input ** exponent", pointwise_forms, pow,
     Operation::power},
    {"square(Tensor input)", "input * input", pointwise_forms, square},
    {"sqrt(Operand input)", "the square root", pointwise_forms, real_function<Primitive::sqrt>,
     Operation::sqrt},
    {"rsqrt(Tensor input)", "1 / sqrt(input)", pointwise_forms,
     pointwise<to_float, [](Element x) { return 1 / sqrt(x); }>},
    {"hypot(Tensor input, Tensor other)",
     "sqrt(input ** 2 + other ** 2), with no overflow on the way", pointwise_forms,
     primitive<only_floats, Primitive::hypot>},
    {"exp(Operand input)", "e ** input", pointwise_forms, real_function<Primitive::exp>,
     Operation::exp},
    {"exp2|aten::special_exp2(Tensor input)", "2 ** input", pointwise_forms,
     real_function<Primitive::exp2>},
    {"expm1|aten::special_expm1(Tensor input)", "exp(input) - 1, accurate near 0", pointwise_forms,
     real_function<Primitive::expm1>},
    {"log(Operand input)", "the natural logarithm", pointwise_forms, real_function<Primitive::log>,
     Operation::log},
    {"log2(Tensor input)", "the logarithm to base 2", pointwise_forms,
     real_function<Primitive::log2>},
    {"log10(Operand input)", "the logarithm to base 10", pointwise_forms,
     real_function<Primitive::log10>, Operation::log10},
    {"log1p|aten::special_log1p(Tensor input)", "log(1 + input), accurate near 0", pointwise_forms,
     real_function<Primitive::log1p>},
    {"logaddexp(Tensor input, Tensor other)", "log(exp(input) + exp(other))",
     is_pointwise | has_out, pointwise<only_floats, logaddexp>},
    {"xlogy|aten::special_xlogy(Operand input, Operand other)",
     "input * log(other), and 0 where input is", pointwise_forms, pointwise<to_float, xlogy>},
    {"logit|aten::special_logit(Tensor input, Number? eps=None)",
     "log(input / (1 - input)), with input kept eps away from 0 and 1", pointwise_forms, logit},
    {"sin(Operand input)", "the sine", pointwise_forms, real_function<Primitive::sin>,
     Operation::sin},
    {"cos(Operand input)", "the cosine", pointwise_forms, real_function<Primitive::cos>,
     Operation::cos},
    {"tan(Operand input)", "the tangent", pointwise_forms, real_function<Primitive::tan>,
     Operation::tan},
    {"asin|arcsin(Tensor input)", "the inverse of sin", pointwise_forms,
     real_function<Primitive::asin>},
    {"acos|arccos(Tensor input)", "the inverse of cos", pointwise_forms,
     real_function<Primitive::acos>},
    {"atan|arctan(Tensor input)", "the inverse of tan", pointwise_forms,
     real_function<Primitive::atan>},
    {"atan2|arctan2(Tensor input, Tensor other)", "the angle of the point (other, input)",
     pointwise_forms, real_function<Primitive::atan2>},
    {"sinh(Tensor input)", "the hyperbolic sine", pointwise_forms, real_function<Primitive::sinh>},
    {"cosh(Tensor input)", "the hyperbolic cosine", pointwise_forms,
     real_function<Primitive::cosh>},
    {"tanh(Operand input)", "the hyperbolic tangent", pointwise_forms,
     real_function<Primitive::tanh>, Operation::tanh},
    {"asinh|arcsinh(Tensor input)", "the inverse of sinh", pointwise_forms,
     real_function<Primitive::asinh>},
    {"acosh|arccosh(Tensor input)", "the inverse of cosh", pointwise_forms,
     real_function<Primitive::acosh>},
    {"atanh|arctanh(Tensor input)", "the inverse of tanh", pointwise_forms,
     real_function<Primitive::atanh>},
    {"deg2rad(Tensor input)", "degrees as radians", pointwise_forms,
     pointwise<to_float, [](Element x) { return x * degree; }>},
    {"rad2deg(Tensor input)", "radians as degrees", pointwise_forms,
     pointwise<to_float, [](Element x) { return x * (1 / degree); }>},
    {"erf|aten::special_erf(Tensor input)", "the error function", pointwise_forms,
     real_function<Primitive::erf>},
    {"erfc|aten::special_erfc(Tensor input)", "1 - erf(input), accurate for large inputs",
     pointwise_forms, real_function<Primitive::erfc>},
    {"lgamma|aten::special_gammaln(Tensor input)",
     "the logarithm of the gamma function's magnitude", pointwise_forms,
     real_function<Primitive::lgamma>},
};

}  // namespace ridgeline::ops
