// Each polynomial is a minimax fit for the error of the function's result, over the range given.

#include "codegen/math.h"

#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace ridgeline::codegen {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;
/// A sum with this has no fraction, so its low bits hold the other term, rounded to an integer.
constexpr double rounder = 0x1.8p23;

/// x = n ln 2 + r
struct Reduced {
  Lanes biased_n;  ///< in its low 9 bits
  Lanes expm1_r;
};

Reduced reduce_by_ln2(Lanes x, int bias) {
  constexpr double ln2_high = static_cast<float>(std::numbers::ln2);
  // (expm1(r) - r) / r^2 for |r| <= ln 2 / 2
  constexpr std::array terms = {0.49999997, 0.166665465, 0.041667439, 0.00836625323, 0.00138702826};
  const Lanes shifted = x.fma(std::numbers::log2e, rounder + bias);
  const Lanes n = shifted - (rounder + bias);
  const Lanes r = n.fma(ln2_high - std::numbers::ln2, n.fma(-ln2_high, x));
  return {shifted.reinterpreted(), (r * r).fma(r.polynomial(terms), r)};
}

Lanes exp(Lanes x) {
  // 2^n is applied in two halves, so that subnormals round once. At the lower bound both halves are
  // zero, which spares masked scores the slow underflow of some processors.
  const auto [n, expm1_r] = reduce_by_ln2(x.at_least(-176).at_most(89), 2 * exponent_bias);
  const Lanes first = (n >> 1) << fraction_bits;
  const Lanes second = (n << fraction_bits) - first;
  return expm1_r.fma(first.reinterpreted(), first.reinterpreted()) * second.reinterpreted();
}

Lanes tanh(Lanes x) {
  const Lanes magnitude = x.abs().at_most(10);
  const auto [n, expm1_r] = reduce_by_ln2(magnitude + magnitude, exponent_bias);
  const Lanes scale = (n << fraction_bits).reinterpreted();
  const Lanes expm1 = expm1_r.fma(scale, scale - 1);
  return (expm1 / (expm1 + 2)).with_sign_of(x);
}

/// log(x) + addend, of which the second is tiny.
Lanes log(Lanes x, std::optional<Lanes> addend = {}) {
  // (log1p(f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2)
  constexpr std::array terms = {-0.499999881, 0.333333254,  -0.250016093,
                                0.200020134,  -0.166084304, 0.141805962,
                                -0.132475004, 0.129147291,  -0.0762317032};
  constexpr int root_half_bits = 0x3f3504f3;
  const Lanes subnormal = x < std::numeric_limits<float>::min();
  const Lanes bits = x.unless(subnormal, x * std::ldexp(1, fraction_bits)).reinterpreted();
  const Lanes exponent = (bits - root_half_bits) >> fraction_bits;
  const Lanes f = (bits - (exponent << fraction_bits)).reinterpreted() - 1;
  const Lanes n = exponent.unless(subnormal, exponent - fraction_bits)
                      .cast(llvm::Instruction::SIToFP, x.b->getFloatTy());
  const Lanes square = f * f;
  const Lanes rest = f.polynomial(terms);
  const Lanes log1p_f = addend ? square.fma(rest, *addend) + f : square.fma(rest, f);
  return with_ends_of_log(n.fma(std::numbers::ln2, log1p_f), x);
}

Lanes log1p(Lanes x) {
  const Lanes rounded = x + 1;
  return log(rounded, (x - (rounded - 1)) / rounded).unless(x.equals(0), x);
}

Lanes erf(Lanes x) {
  constexpr double border = 0.875;
  // erf(x) / x - 1, in x^2, below the border
  constexpr std::array near = {0.128379151,   -0.376125067,  0.112819605,
                               -0.0267720427, 0.00500137592, -0.000603366003};
  // log2(erfc(x)) from there to 4, where erf rounds to 1
  constexpr std::array far = {-0.00246546254, -1.61697483, -0.937596679,
                              -0.132299647,   0.022762984, -0.00184307282};
  // 2^r for |r| <= 1/2
  constexpr std::array exp2 = {1.0,          0.693147004,   0.240222469,
                               0.0555071123, 0.00967129413, 0.0013269406};
  const Lanes magnitude = x.abs().at_most(4);
  const Lanes log2_erfc = magnitude.polynomial(far);
  const Lanes shifted = log2_erfc + (rounder + exponent_bias);
  const Lanes r = log2_erfc - (shifted - (rounder + exponent_bias));
  const Lanes scale = (shifted.reinterpreted() << fraction_bits).reinterpreted();
  return (-scale)
      .fma(r.polynomial(exp2), 1)
      .unless(magnitude < border, magnitude.fma((x * x).polynomial(near), magnitude))
      .with_sign_of(x);
}

}  // namespace

Lanes with_ends_of_log(Lanes logarithm, Lanes x) {
  return logarithm.unless(x.equals(infinity), infinity)
      .unless(!(x > 0), std::numeric_limits<double>::quiet_NaN())
      .unless(x.equals(0), -infinity);
}

std::optional<std::string_view> libm_name(ir::Primitive function) {
  constexpr std::string_view prefix = "libm_";
  const std::string_view name = info(function).name;
  return name.starts_with(prefix) ? std::optional(name.substr(prefix.size())) : std::nullopt;
}

Lanes call_by_lane(const std::string& name, std::span<const Lanes> inputs) {
  const Lanes& x = inputs.front();
  Builder& b = *x.b;
  llvm::Type* const real = x.value->getType()->getScalarType();
  const llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name,
      llvm::FunctionType::get(real, llvm::SmallVector<llvm::Type*, 2>(inputs.size(), real), false));
  return x.with(from_lanes(b, lanes_of(x.value), [&](int lane) {
    llvm::SmallVector<llvm::Value*, 2> arguments;
    for (const Lanes& input : inputs)
      arguments.push_back(b.CreateExtractElement(input.value, lane));
    return b.CreateCall(callee, arguments);
  }));
}

std::optional<Lanes> inlined_function(ir::Primitive function, Lanes x) {
  if (x.bits() != 32) return std::nullopt;
  if (function == ir::Primitive::exp) return exp(x);
  if (function == ir::Primitive::log) return log(x);
  if (function == ir::Primitive::log1p) return log1p(x);
  if (function == ir::Primitive::tanh) return tanh(x);
  if (function == ir::Primitive::erf) return erf(x);
  return std::nullopt;
}

}  // namespace ridgeline::codegen
