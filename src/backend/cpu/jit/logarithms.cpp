// The logarithms, and the power.

#include <array>
#include <numbers>

#include "backend/cpu/jit/wide.h"
#include "codegen/math.h"

namespace ridgeline::cpu::functions {
namespace {

using codegen::with_ends_of_log;

/// x = 2^n (1 + f), where 1 + f is from sqrt(1/2) to sqrt(2).
struct Split {
  Lanes n;
  Lanes f;
};

/// Requires a positive x.
Split split(Lanes x) {
  const int fraction = fraction_bits(x);
  const double whole = std::ldexp(1, fraction);
  const Lanes subnormal = x < std::ldexp(1, 1 - exponent_bias(x));
  const Lanes bits = x.unless(subnormal, x * whole).reinterpreted();
  // The addend carries into the exponent from sqrt(2) on.
  const Lanes carry = x.like(1).reinterpreted() - x.like(std::numbers::sqrt2 / 2).reinterpreted();
  const Lanes biased = (bits + carry).unsigned_shift(fraction);
  // Not every processor converts an int64 to a float, but it can become the fraction of one.
  const Lanes n =
      (biased | x.like(whole).reinterpreted()).reinterpreted() - (whole + exponent_bias(x));
  return {n.unless(subnormal, n - fraction),
          (bits - ((biased - exponent_bias(x)) << fraction)).reinterpreted() - 1};
}

/// log1p(f) - f + addend. With s = f / (2 + f), log1p(f) = 2 atanh(s), and 2 s = f - s f.
Lanes rest_of_log1p(Lanes f, Lanes::Term addend) {
  const Lanes s = f / (f + 2);
  const Lanes square = s * s;
  // (2 atanh(s) - 2 s) / s^3, in s^2
  const Lanes terms =
      polynomial(square, {0.66666687, 0.3998876, 0.29580986},
                 {0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878,
                  0.18182889455674947, 0.15331710618210773, 0.14616585424888623});
  return s.fma(square.fma(terms, -f), addend);
}

/// log(x) + addend, of which the second is tiny.
Lanes log_plus(Lanes x, std::optional<Lanes> addend) {
  const Constant ln2 = short_ln2(x);
  const auto [n, f] = split(x);
  const auto [high, low] = sum(n * ln2.high, f);
  return with_ends_of_log(high + rest_of_log1p(f, n.fma(ln2.low, addend ? low + *addend : low)), x);
}

/// The logarithm to another base, given those of 2 and of e to that base.
Lanes log_by(Lanes x, Constant of_two, Constant of_e) {
  of_two = of_two.like(x);
  of_e = of_e.like(x);
  const auto [n, f] = split(x);
  const Wide whole = of_two.high == 1 ? Wide{n, n.like(0)} : product(n, of_two.high);
  const Wide first = product(f, of_e.high);
  const Wide both = sum(whole.high, first.high);
  Lanes lows = f.fma(of_e.low, first.low) + both.low;
  if (of_two.high != 1) lows = lows + n.fma(of_two.low, whole.low);
  return with_ends_of_log(both.high + rest_of_log1p(f, -0.0).fma(of_e.high, lows), x);
}

/// With about twelve more bits than the format, since a power magnifies the error by up to 745.
/// Requires a positive, finite x.
Wide wide_log(Lanes x) {
  const Constant ln2 = short_ln2(x);
  const Constant two_thirds = Constant{2.0 / 3, 0x1.5555555555555p-55}.like(x);
  const auto [n, f] = split(x);
  const Wide divisor = sum(f.like(2), f);
  const Lanes inverse = f.like(1) / divisor.high;
  const Lanes s = f * inverse;
  const Lanes s_low = (-s).fma(divisor.low, (-s).fma(divisor.high, f)) * inverse;
  const Wide square = product(s, s);
  const Wide cube = product(square.high, s);
  const Wide second = product(cube.high, two_thirds.high);
  const Lanes second_low =
      square.low.fma(s, cube.low).fma(two_thirds.high, cube.high.fma(two_thirds.low, second.low));
  const Wide first = sum(n * ln2.high, s + s);
  const Wide both = sum(first.high, second.high);
  // What `s` lacks counts by the derivative, 2 / (1 - s^2).
  const Lanes lows = s_low.fma(square.high.polynomial(std::array{2.0, 2.0, 2.0}),
                               first.low + both.low + second_low);
  // log1p(f) = 2 s + 2/3 s^3 + s^5 * this, in s^2
  const Lanes terms = polynomial(
      square.high, {0.40000015, 0.28562218, 0.23049003},
      {0.4, 0.28571428571429364, 0.22222222221655885, 0.18181818335392802, 0.1538459496251843,
       0.1333480469384731, 0.11706236339491206, 0.11723178623876518});
  return sum(both.high, (cube.high * square.high).fma(terms, n.fma(ln2.low, lows)));
}

/// x^y from `magnitude`, which is |x|^y unless x is zero or either is not finite.
Lanes with_special_cases(Lanes magnitude, Lanes x, Lanes y) {
  const auto is_whole = [](Lanes it) { return it.intrinsic(llvm::Intrinsic::floor).equals(it); };
  const Lanes a = x.abs();
  const Lanes growth = (a - 1) * y;
  const Lanes extreme = growth.unless(growth > 0, infinity).unless(growth < 0, 0);
  magnitude = magnitude.unless(!((a > 0) & (a < infinity) & (y.abs() < infinity)), extreme);
  const Lanes is_one = y.equals(0) | x.equals(1) | (x.equals(-1) & y.abs().equals(infinity));
  return magnitude.unless(is_whole(y) & !is_whole(y * 0.5), magnitude.with_sign_of(x))
      .unless((x < 0) & (x > -infinity) & !is_whole(y), std::numeric_limits<double>::quiet_NaN())
      .unless(is_one, 1);
}

}  // namespace

Lanes log(Lanes x) { return log_plus(x, {}); }

Lanes log2(Lanes x) { return log_by(x, {1, 0}, {std::numbers::log2e, 0x1.777d0ffda0d24p-56}); }

Lanes log10(Lanes x) {
  return log_by(x, {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59},
                {std::numbers::log10e, 0x1.95355baaafad3p-57});
}

Lanes log1p(Lanes x) {
  const Lanes rounded = x + 1;
  return log_plus(rounded, (x - (rounded - 1)) / rounded).unless(x.abs() < negligible(x), x);
}

Lanes pow(Lanes x, Lanes y) {
  const Wide logarithm = wide_log(x.abs());
  const auto [high, low] = product(logarithm.high, y);
  // Beyond this the result is zero or infinite, and the low part may be anything.
  const Lanes is_beyond = !(high.abs() < by_width(x, 105, 746));
  const Lanes magnitude = scaled_exp(high, logarithm.low.fma(y, low).unless(is_beyond, 0));
  const Lanes is_plain = (x > 0) & (x < infinity) & (y.abs() < infinity);
  return magnitude.unless_rarely(!is_plain, [&] { return with_special_cases(magnitude, x, y); });
}

}  // namespace ridgeline::cpu::functions
