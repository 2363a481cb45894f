// The circular functions and their inverses.

#include <array>
#include <numbers>

#include "backend/cpu/jit/wide.h"

namespace ridgeline::cpu::functions {
namespace {

constexpr Constant right_angle{std::numbers::pi / 2, 0x1.1a62633145c07p-54};

/// An angle is `turns` right angles plus `small`, whose low part may have a few bits in common with
/// its high one. It is rounded once.
Lanes after_right_angles(Lanes turns, Wide small) {
  const Constant unit = right_angle.like(turns);
  const auto [high, low] = sum(turns * unit.high, small.high);
  return high + (turns.fma(unit.low, low) + small.low);
}

Wide scaled(Wide x, Lanes factor) { return {x.high * factor, x.low * factor}; }

/// asin(a) up to 1/2. Beyond, it is that of sqrt((1 - a) / 2), which is half of acos(a).
Wide small_asin(Lanes a, Lanes is_far) {
  const Lanes square = (a * a).unless(is_far, a.fma(-0.5, 0.5));
  const Lanes root = square.intrinsic(llvm::Intrinsic::sqrt);
  const Lanes s = a.unless(is_far, root);
  const Lanes s_low =
      a.like(0).unless(is_far & (root > 0), (-root).fma(root, square) / (root + root));
  // (asin(s) - s) / s^3, in s^2
  const Lanes terms = polynomial(
      square, {0.16666666, 0.07500094, 0.044599403, 0.031100662, 0.017149238, 0.033690847},
      {0.16666666666666669, 0.07499999999998433, 0.04464285714635543, 0.030381944138531247,
       0.02237217294214989, 0.017352392720869973, 0.013971212973552933, 0.011479177415184906,
       0.01032281435018578, 0.005457506718640358, 0.01740087944269402, -0.014851887071247204,
       0.028757851367421566});
  return {s, (s * square).fma(terms, s_low)};
}

/// atan(q + q_low) for q from 0 to 1, of which the second is tiny.
Wide small_atan(Lanes q, Lanes q_low) {
  const auto [square, square_low] = product(q, q);
  const auto [cube, cube_low] = product(q, square);
  // (atan(q) - q) / q^3, in q^2
  const Lanes terms = polynomial(
      square,
      {-0.3333333, 0.1999974, -0.14278568, 0.110337645, -0.0865688, 0.06250169, -0.03587154,
       0.013507771, -0.0023869972},
      {-0.3333333333333333,    0.19999999999999554,  -0.14285714285648404,   0.11111111107234799,
       -0.09090908969557403,   0.07692305354678655,  -0.06666636435777692,   0.05882074956371294,
       -0.05261265735709454,   0.04752086773576656,  -0.04308119655330471,   0.03872640214042632,
       -0.033750132001619734,  0.027567942297344678, -0.020238706986393514,  0.012756172907694298,
       -0.006575683344151699,  0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
       -1.1832505417555692e-05});
  // The derivative is 1 / (1 + q^2), to within a tenth.
  return {q, cube.fma(terms, square_low.fma(q, cube_low).fma(terms, q_low * square.fma(-0.55, 1)))};
}

/// sin(x + `more` right angles)
Lanes sin_after(Lanes x, int more) {
  // (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in r^2, for |r| <= pi / 4
  constexpr std::array of_sin = {-0.166666642, 0.00833272468, -0.00019582831};
  constexpr std::array of_cos = {-0.5, 0.0416666493, -0.00138875365, 2.44570438e-05};
  const Lanes shifted = x.fma(2 * std::numbers::inv_pi, rounder(x) + more);
  const Lanes turns = shifted - (rounder(x) + more);
  Lanes r = x;
  // Their sum is a right angle, to 72 bits.
  for (const double part : {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50})
    r = turns.fma(-part, r);
  const Lanes square = r * r;
  const Lanes quadrant = shifted.reinterpreted();
  const Lanes result =
      square.fma(square.polynomial(of_cos), 1)
          .unless((quadrant & 1).equals(0), (r * square).fma(square.polynomial(of_sin), r));
  return result.unless(!(quadrant & 2).equals(0), -result);
}

}  // namespace

Lanes sin(Lanes x) { return sin_after(x, 0).unless(x.equals(0), x); }

Lanes cos(Lanes x) { return sin_after(x, 1); }

Lanes asin(Lanes x) {
  const Lanes is_far = x.abs() > 0.5;
  const Wide small = scaled(small_asin(x.abs(), is_far), x.like(1).unless(is_far, -2));
  return after_right_angles(x.like(0).unless(is_far, 1), small).with_sign_of(x);
}

Lanes acos(Lanes x) {
  const Lanes is_far = x.abs() > 0.5;
  const Lanes sign = x.like(1).with_sign_of(x);
  const Wide small = scaled(small_asin(x.abs(), is_far), (-sign).unless(is_far, sign + sign));
  return after_right_angles(x.like(1).unless(is_far, x.like(1) - sign), small);
}

Lanes atan(Lanes x) {
  // Beyond this the result is a right angle, and an infinity would make NaN of the low part.
  const Lanes a = x.abs().at_most(0x1p60);
  const Lanes is_steep = a > 1;
  const Lanes inverse = x.like(1) / a;
  const Lanes low = x.like(0).unless(is_steep, (-inverse).fma(a, 1) * inverse);
  const Wide small = small_atan(a.unless(is_steep, inverse), low);
  return after_right_angles(x.like(0).unless(is_steep, 1),
                            scaled(small, x.like(1).unless(is_steep, -1)))
      .with_sign_of(x);
}

Lanes atan2(Lanes y, Lanes x) {
  const Lanes is_steep = y.abs() > x.abs();
  const Lanes lesser = y.abs().unless(is_steep, x.abs());
  const Lanes greater = x.abs().unless(is_steep, y.abs());
  // Two zeros count as flat, and two infinities as diagonal.
  const Lanes q =
      (lesser / greater).unless(lesser.equals(greater), x.like(1).unless(lesser.equals(0), 0));
  // The remainder is exact unless it underflows, and is not needed beside an infinity.
  const Lanes has_low =
      (lesser > std::ldexp(1, 2 * fraction_bits(x) - exponent_bias(x))) & (greater < infinity);
  const Wide small = small_atan(q, x.like(0).unless(has_low, (-q).fma(greater, lesser) / greater));
  const Lanes side = x.like(1).with_sign_of(x);
  return after_right_angles((x.like(1) - side).unless(is_steep, 1),
                            scaled(small, side.unless(is_steep, -side)))
      .with_sign_of(y);
}

}  // namespace ridgeline::cpu::functions
