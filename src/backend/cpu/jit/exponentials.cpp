// The exponentials, and the functions that are made of them.

#include <array>
#include <numbers>

#include "backend/cpu/jit/wide.h"

namespace ridgeline::cpu::functions {
namespace {

/// exp(x) = 2^n (1 + expm1_r)
struct Reduced {
  Lanes biased_n;  ///< in its low bits
  Wide expm1_r;
};

/// expm1(r + r_low) for |r| <= ln 2 / 2, of which the second is tiny.
Wide expm1_near_zero(Lanes r, Lanes r_low) {
  // (expm1(r) - r) / r^2
  const Lanes rest =
      (r * r) * polynomial(r,
                           {0.5, 0.16666667, 0.041666463, 0.0083333105, 0.0013933731, 0.0001989108},
                           {0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136,
                            0.0013888888888883748, 0.00019841269874820627, 2.4801587325547743e-05,
                            2.7557255400206422e-06, 2.75572736431103e-07, 2.5105217004720745e-08,
                            2.0914686968086876e-09});
  return {r, r_low.fma((r + rest) + 1, rest)};
}

Reduced reduce_by_ln2(Lanes x, std::optional<Lanes> x_low, int bias) {
  const Constant ln2 = short_ln2(x);
  const Lanes shifted = x.fma(std::numbers::log2e, rounder(x) + bias);
  const Lanes n = shifted - (rounder(x) + bias);
  return {shifted.reinterpreted(),
          expm1_near_zero(n.fma(-ln2.high, x), x_low ? n.fma(-ln2.low, *x_low) : n * -ln2.low)};
}

/// 2^n * unscaled, where n has twice the format's bias. It is applied in two halves, since it may
/// itself be beyond the range.
Lanes times_power_of_two(Lanes unscaled, Lanes biased_n) {
  const Lanes first = (biased_n >> 1) << fraction_bits(unscaled);
  const Lanes second = (biased_n << fraction_bits(unscaled)) - first;
  return unscaled * first.reinterpreted() * second.reinterpreted();
}

/// 1 + expm1_r, with its rounding error.
Wide plus_one(Wide expm1_r) {
  const auto [high, low] = sum(expm1_r.high.like(1), expm1_r.high);
  return {high, low + expm1_r.low};
}

/// Half of expm1(x), since 2^n may be beyond the range.
Wide half_expm1(Lanes x) {
  const auto [n, expm1_r] = reduce_by_ln2(x, {}, exponent_bias(x) - 1);
  const Lanes scale = (n << fraction_bits(x)).reinterpreted();
  const Wide half = sum(scale - 0.5, scale * expm1_r.high);
  return {half.high, scale.fma(expm1_r.low, half.low)};
}

/// exp(|x|) / 2, which is finite for as long as sinh and cosh are.
Lanes half_exp(Lanes x) {
  const auto [n, expm1_r] =
      reduce_by_ln2(x.abs().at_most(by_width(x, 90, 711)), {}, 2 * exponent_bias(x) - 1);
  const auto [high, low] = plus_one(expm1_r);
  return times_power_of_two(high + low, n);
}

/// erfc(a) for a >= 0.
Lanes tail_of(Lanes a) {
  // From here on the result is zero.
  a = a.at_most(by_width(a, 10.5, 27.5));
  // erfc(a) = exp(-a^2) (0.625 + this) / (a + 0.5625), in a / (a + 3) - 0.453125.
  const Lanes fitted = polynomial(
      a / (a + 3) - 0.453125,
      {0.02083608, -0.16992529, -0.10885942, 0.6334956, -1.1522329, 1.2595849, -0.78357196,
       0.06394074, 0.3179737, -0.1368974, -0.13660698},
      {0.020836078911315052, -0.16992528358918485,  -0.10885885236078738,  0.6334953448926587,
       -1.1522722083391124,  1.259549765928945,     -0.7826181193199157,   0.06560458529507512,
       0.30878558637419656,  -0.16004895423978868,  -0.11143834395813357,  0.10850995954915034,
       0.05416748257974022,  -0.06620678013738134,  -0.03893349771963074,  0.03813699174760302,
       0.03437013585776962,  -0.017857681579499553, -0.02995357309255604,  0.0028429270501224868,
       0.02124128629593679,  0.005245577813113718,  -0.008715894383056361, -0.004439016640457331});
  const Wide dividend = sum(a.like(0.625), fitted);
  const Wide divisor = sum(a.at_least(0.5625), a.at_most(0.5625));
  const Lanes quotient = dividend.high / divisor.high;
  const Lanes lost =
      (-quotient).fma(divisor.low, (-quotient).fma(divisor.high, dividend.high) + dividend.low);
  // The quotient's relative error goes into the exponent. The dividend is always near 0.61.
  const Wide square = product(a, -a);
  return scaled_exp(square.high, lost.fma(1 / 0.61, square.low), quotient);
}

}  // namespace

// It rounds only once at full size, so a result that the format can hold comes out exactly.
Lanes scaled_exp(Lanes x, std::optional<Lanes> x_low, std::optional<Lanes> factor) {
  // At the lower bound both halves of 2^n are zero, which spares masked scores the slow underflow
  // of some processors.
  const Lanes bounded = x.at_least(by_width(x, -176, -1418)).at_most(by_width(x, 89, 710));
  const auto [n, expm1_r] = reduce_by_ln2(bounded, x_low, 2 * exponent_bias(x));
  const auto [high, low] = plus_one(expm1_r);
  return times_power_of_two(factor ? high.fma(*factor, low * *factor) : high + low, n);
}

Lanes exp(Lanes x) { return scaled_exp(x); }

Lanes exp2(Lanes x) {
  const int bias = 2 * exponent_bias(x);
  x = x.at_least(-bias).at_most(exponent_bias(x) + 1);
  const Lanes shifted = x + (rounder(x) + bias);
  const Lanes fraction = x - (shifted - (rounder(x) + bias));
  // (2^f - 1) / f for |f| <= 1/2
  const Lanes slope = polynomial(
      fraction,
      {0.693147182, 0.240226507, 0.0555035695, 0.00961808302, 0.00133908633, 0.000154531634},
      {0.6931471805599453, 0.24022650695910072, 0.055504108664821625, 0.00961812910762848,
       0.001333355814640647, 0.00015403530393370734, 1.5252733841556773e-05, 1.3215486808705563e-06,
       1.0178057087733941e-07, 7.0548973041554995e-09, 4.4558179083360645e-10,
       2.5729324177362305e-11});
  return times_power_of_two(slope.fma(fraction, 1), shifted.reinterpreted());
}

Lanes expm1(Lanes x) {
  const auto [high, low] = half_expm1(x.at_least(-40).at_most(by_width(x, 89, 710)));
  return ((high + low) * 2).unless(x.abs() < negligible(x), x);
}

Lanes sinh(Lanes x) {
  const Lanes half = half_exp(x);
  const Lanes a = x.abs();
  const Lanes square = x * x;
  // (sinh(x) - x) / x^3, in x^2, below 1
  const Lanes rest = polynomial(
      square, {0.16666667, 0.008333339, 0.00019838102, 2.8062802e-06},
      {0.16666666666666666, 0.008333333333333299, 0.00019841269841324198, 2.7557319191381816e-06,
       2.5052117695907823e-08, 1.6057679623801638e-10, 7.746178593018827e-13});
  return (half - x.like(0.25) / half).unless(a < 1, (a * square).fma(rest, a)).with_sign_of(x);
}

Lanes cosh(Lanes x) {
  const Lanes half = half_exp(x);
  return half + x.like(0.25) / half;
}

// With h = expm1(2 |x|) / 2, it is h / (h + 1).
Lanes tanh(Lanes x) {
  const Lanes a = x.abs().at_most(20);
  const auto [rough, rest] = half_expm1(a + a);
  const Wide half = sum(rough, rest);
  const Wide divisor = sum(half.high.at_least(1), half.high.at_most(1));
  const Lanes inverse = x.like(1) / divisor.high;
  const Lanes quotient = half.high * inverse;
  const Lanes lost =
      (-quotient).fma(divisor.low + half.low, (-quotient).fma(divisor.high, half.high) + half.low);
  return lost.fma(inverse, quotient).unless(a < negligible(x), a).with_sign_of(x);
}

Lanes erf(Lanes x) {
  // erf(x) / x - 1, in x^2, below 1
  constexpr std::array terms = {
      0.1283791670955126,      -0.3761263890318375,     0.11283791670954879,
      -0.026866170645076792,   0.0052239776248180145,   -0.000854832698083379,
      0.0001205533111164271,   -1.4925595266831182e-05, 1.6461000484121368e-06,
      -1.6350312701054695e-07, 1.4659775274047436e-08,  -1.1372848856791674e-09,
      5.957176147748911e-11};
  // Beyond this it is 1, and the tail would only underflow.
  const Lanes a = x.abs().at_most(6);
  const Lanes near = a.fma((a * a).polynomial(terms), a);
  return near.unless_any(a > 1, [&] { return x.like(1) - tail_of(a); }).with_sign_of(x);
}

Lanes erfc(Lanes x) {
  const Lanes tail = tail_of(x.abs());
  return tail.unless(x < 0, x.like(2) - tail).unless(x.abs() < negligible(x) / 2, 1);
}

}  // namespace ridgeline::cpu::functions
