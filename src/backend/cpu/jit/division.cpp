// A float64 cannot hold the quotient, so it is found in two parts. Each estimate is too low if
// anything, so that no remainder is negative.

#include "backend/cpu/jit/division.h"

namespace ridgeline::cpu {
namespace {

using codegen::Lanes;

/// A sum with this has no fraction, so its low bits hold the other term, rounded to an integer.
constexpr double rounder = 0x1.8p52;
/// This outweighs the four roundings of an estimate, each by up to 2^-53 of it.
constexpr double just_below_one = 1 - 0x1p-50;
/// The first part leaves out these bits, which keeps it below 2^50.
constexpr int low_bits = 14;

Lanes to_real(Lanes x) { return x.cast(llvm::Instruction::UIToFP, x.b->getDoubleTy()); }

/// The floor of an `x` from 0 to 2^50, or 1 less if `x` is whole.
Lanes whole_part(Lanes x) {
  return ((x - 0.5) + rounder).reinterpreted() - x.like(rounder).reinterpreted();
}

}  // namespace

Lanes divide_by_floats(Lanes dividend, Lanes divisor) {
  const Lanes real_divisor = to_real(divisor);
  const Lanes inverse = real_divisor.like(just_below_one) / real_divisor;
  const Lanes high = whole_part(to_real(dividend) * (inverse * (1.0 / (1 << low_bits))))
                     << low_bits;
  const Lanes rest = dividend - high * divisor;
  // What is left of the quotient is below 2^16, so this estimate is at most 1 too low.
  const Lanes low = whole_part(to_real(rest) * inverse);
  const Lanes remainder = rest - low * divisor;
  const Lanes quotient = high + low;
  return quotient.unless(dividend.with(dividend.b->CreateICmpUGE(remainder.value, divisor.value)),
                         quotient + 1);
}

}  // namespace ridgeline::cpu
