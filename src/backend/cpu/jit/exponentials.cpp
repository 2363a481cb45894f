// Each polynomial is a Chebyshev fit over the range given.

#include "backend/cpu/jit/exponentials.h"

#include <array>
#include <limits>
#include <numbers>

#include "codegen/math.h"

namespace ridgeline::cpu {
namespace {

using codegen::Lanes;
using ir::Primitive;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr int fraction_bits = 52;
constexpr int exponent_bias = 1023;
/// A sum with this has no fraction, so its low bits hold the other term, rounded to an integer.
constexpr double rounder = 0x1.8p52;
/// Their sum is ln 2. The first is short, so its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e42fefa38p-1;
constexpr double ln2_low = 0x1.ef35793c7673p-45;

/// A value with more bits than one float64 has: the sum of the two.
struct Wide {
  Lanes high;
  Lanes low;
};

/// Exact if `larger` is zero, or no smaller in magnitude.
Wide sum(Lanes larger, Lanes smaller) {
  const Lanes high = larger + smaller;
  return {high, (larger - high) + smaller};
}

/// Exact.
Wide product(Lanes a, Lanes::Term b) {
  const Lanes high = a * b;
  return {high, a.fma(b, -high)};
}

/// exp(x) = 2^n (1 + expm1_r)
struct Reduced {
  Lanes biased_n;  ///< in its low bits
  Wide expm1_r;
};

/// For the argument x + x_low, of which the second is tiny.
Reduced reduce_by_ln2(Lanes x, std::optional<Lanes> x_low, int bias) {
  // (expm1(r) - r) / r^2 for |r| <= ln 2 / 2
  constexpr std::array terms = {0.5,
                                0.1666666666666667,
                                0.04166666666666667,
                                0.008333333333326136,
                                0.0013888888888883748,
                                0.00019841269874820627,
                                2.4801587325547743e-05,
                                2.7557255400206422e-06,
                                2.75572736431103e-07,
                                2.5105217004720745e-08,
                                2.0914686968086876e-09};
  const Lanes shifted = x.fma(std::numbers::log2e, rounder + bias);
  const Lanes n = shifted - (rounder + bias);
  const Lanes r = n.fma(-ln2_high, x);
  const Lanes r_low = x_low ? n.fma(-ln2_low, *x_low) : n * -ln2_low;
  const Lanes rest = (r * r) * r.polynomial(terms);
  return {shifted.reinterpreted(), {r, r_low.fma((r + rest) + 1, rest)}};
}

/// exp(x + x_low) * factor. It rounds only once at full size, so a result that float64 can hold
/// comes out exactly.
Lanes exp(Lanes x, std::optional<Lanes> x_low = {}, std::optional<Lanes> factor = {}) {
  // 2^n is applied in two halves, since it may itself be beyond the range. At the lower bound both
  // are zero, which spares masked scores the slow underflow of some processors.
  const auto [n, expm1_r] = reduce_by_ln2(x.at_least(-1418).at_most(710), x_low, 2 * exponent_bias);
  const Lanes first = (n >> 1) << fraction_bits;
  const Lanes second = (n << fraction_bits) - first;
  const Wide exp_r = sum(x.like(1), expm1_r.high);
  const Lanes low = exp_r.low + expm1_r.low;
  const Lanes unscaled = factor ? exp_r.high.fma(*factor, low * *factor) : exp_r.high + low;
  return unscaled * first.reinterpreted() * second.reinterpreted();
}

Lanes expm1(Lanes x) {
  // This computes half of the result, since 2^n may be beyond the range.
  const auto [n, expm1_r] = reduce_by_ln2(x.at_least(-40).at_most(710), {}, exponent_bias - 1);
  const Lanes scale = (n << fraction_bits).reinterpreted();
  const Wide half = sum(scale - 0.5, scale * expm1_r.high);
  return ((half.high + scale.fma(expm1_r.low, half.low)) * 2).unless(x.abs() < 0x1p-54, x);
}

/// x = 2^n (1 + f), where 1 + f is from sqrt(1/2) to sqrt(2).
struct Split {
  Lanes n;
  Lanes f;
};

/// Requires a positive x.
Split split(Lanes x) {
  const Lanes subnormal = x < std::numeric_limits<double>::min();
  const Lanes bits = x.unless(subnormal, x * 0x1p52).reinterpreted();
  // The addend carries into the exponent from sqrt(2) on.
  const Lanes carry = x.like(1).reinterpreted() - x.like(std::numbers::sqrt2 / 2).reinterpreted();
  const Lanes biased = (bits + carry).unsigned_shift(fraction_bits);
  // Not every processor converts an int64 to a float, but it can become the fraction of one.
  const Lanes n =
      (biased | x.like(0x1p52).reinterpreted()).reinterpreted() - (0x1p52 + exponent_bias);
  return {n.unless(subnormal, n - fraction_bits),
          (bits - ((biased - exponent_bias) << fraction_bits)).reinterpreted() - 1};
}

/// log(x) + addend, of which the second is tiny.
Lanes log(Lanes x, std::optional<Lanes> addend = {}) {
  // With s = f / (2 + f), log1p(f) = 2 atanh(s), and 2 s = f - s f.
  // (2 atanh(s) - 2 s) / s^3, in s^2
  constexpr std::array terms = {0.666666666666667,   0.39999999999899444, 0.2857142862600327,
                                0.22222211130259878, 0.18182889455674947, 0.15331710618210773,
                                0.14616585424888623};
  const auto [n, f] = split(x);
  const Lanes s = f / (f + 2);
  const Lanes square = s * s;
  const auto [high, low] = sum(n * ln2_high, f);
  const Lanes lows = n.fma(ln2_low, addend ? low + *addend : low);
  return codegen::with_ends_of_log(high + s.fma(square.fma(square.polynomial(terms), -f), lows), x);
}

Lanes log1p(Lanes x) {
  const Lanes rounded = x + 1;
  return log(rounded, (x - (rounded - 1)) / rounded).unless(x.abs() < 0x1p-54, x);
}

/// To about 64 bits, since a power magnifies the error by up to 745.
Wide wide_log(Lanes x) {
  // log1p(f) = 2 s + 2/3 s^3 + s^5 * this, in s^2
  constexpr std::array terms = {0.4,
                                0.28571428571429364,
                                0.22222222221655885,
                                0.18181818335392802,
                                0.1538459496251843,
                                0.1333480469384731,
                                0.11706236339491206,
                                0.11723178623876518};
  constexpr double two_thirds_low = 0x1.5555555555555p-55;
  const auto [n, f] = split(x);
  const Wide divisor = sum(f.like(2), f);
  const Lanes inverse = f.like(1) / divisor.high;
  const Lanes s = f * inverse;
  const Lanes s_low = (-s).fma(divisor.low, (-s).fma(divisor.high, f)) * inverse;
  const Wide square = product(s, s);
  const Wide cube = product(square.high, s);
  const Wide second = product(cube.high, 2.0 / 3);
  const Lanes second_low =
      square.low.fma(s, cube.low).fma(2.0 / 3, cube.high.fma(two_thirds_low, second.low));
  const Wide first = sum(n * ln2_high, s + s);
  const Wide both = sum(first.high, second.high);
  // What `s` lacks counts by the derivative, 2 / (1 - s^2).
  const Lanes lows = s_low.fma(square.high.polynomial(std::array{2.0, 2.0, 2.0}),
                               first.low + both.low + second_low);
  const Wide total =
      sum(both.high,
          (cube.high * square.high).fma(square.high.polynomial(terms), n.fma(ln2_low, lows)));
  return {codegen::with_ends_of_log(total.high, x), total.low};
}

/// x^y from `magnitude`, which is exp(y log |x|).
Lanes with_signs(Lanes magnitude, Lanes x, Lanes y) {
  const auto is_whole = [](Lanes it) { return it.intrinsic(llvm::Intrinsic::floor).equals(it); };
  const Lanes is_one = y.equals(0) | x.equals(1) | (x.equals(-1) & y.abs().equals(infinity));
  return magnitude.unless(is_whole(y) & !is_whole(y * 0.5), magnitude.with_sign_of(x))
      .unless((x < 0) & (x > -infinity) & !is_whole(y), nan)
      .unless(is_one, 1);
}

Lanes pow(Lanes x, Lanes y) {
  const Wide logarithm = wide_log(x.abs());
  const auto [high, low] = product(logarithm.high, y);
  // Beyond this the result is zero or infinite, and the low part may be anything.
  const Lanes is_beyond = !(high.abs() < 746);
  return with_signs(exp(high, logarithm.low.fma(y, low).unless(is_beyond, 0)), x, y);
}

Lanes erfc(Lanes x) {
  // From here on the result is zero.
  constexpr double end = 27.5;
  // For a >= 0, erfc(a) = exp(-a^2) (0.625 + this) / (a + 0.5625), in a / (a + 3) - 0.453125.
  constexpr std::array terms = {
      0.020836078911315052, -0.16992528358918485,  -0.10885885236078738,  0.6334953448926587,
      -1.1522722083391124,  1.259549765928945,     -0.7826181193199157,   0.06560458529507512,
      0.30878558637419656,  -0.16004895423978868,  -0.11143834395813357,  0.10850995954915034,
      0.05416748257974022,  -0.06620678013738134,  -0.03893349771963074,  0.03813699174760302,
      0.03437013585776962,  -0.017857681579499553, -0.02995357309255604,  0.0028429270501224868,
      0.02124128629593679,  0.005245577813113718,  -0.008715894383056361, -0.004439016640457331};
  const Lanes a = x.abs().at_most(end);
  const Wide dividend = sum(a.like(0.625), (a / (a + 3) - 0.453125).polynomial(terms));
  const Wide divisor = sum(a.at_least(0.5625), a.at_most(0.5625));
  const Lanes quotient = dividend.high / divisor.high;
  const Lanes lost =
      (-quotient).fma(divisor.low, (-quotient).fma(divisor.high, dividend.high) + dividend.low);
  // The quotient's relative error goes into the exponent. The dividend is always near 0.61.
  const Wide square = product(a, -a);
  const Lanes tail = exp(square.high, lost.fma(1 / 0.61, square.low), quotient);
  return tail.unless(x < 0, x.like(2) - tail).unless(a < 0x1p-55, 1);
}

}  // namespace

std::optional<Lanes> inlined_float64(Primitive function, std::span<const Lanes> inputs) {
  const Lanes x = inputs.front();
  if (x.bits() != 64) return std::nullopt;
  switch (function) {
    case Primitive::exp:
      return exp(x);
    case Primitive::expm1:
      return expm1(x);
    case Primitive::log:
      return log(x);
    case Primitive::log1p:
      return log1p(x);
    case Primitive::pow:
      return pow(x, inputs[1]);
    case Primitive::erfc:
      return erfc(x);
    default:
      return std::nullopt;
  }
}

}  // namespace ridgeline::cpu
