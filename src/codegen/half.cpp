#include "codegen/half.h"

#include <cmath>

namespace ridgeline::codegen {
namespace {

using Cast = llvm::Instruction::CastOps;

Lanes to_words(Lanes bits) { return bits.cast(Cast::ZExt, bits.b->getInt32Ty()); }

/// Adds what makes dropping the low `dropped` bits round to nearest, ties to even.
Lanes add_rounding(Lanes word, int dropped) {
  const int half = 1 << (dropped - 1);
  return word + word.like(half).unless((word & 2 * half).equals(0), half - 1);
}

constexpr int rebias(int bias) { return (127 - bias) << 23; }

/// A float of 16 bits or fewer.
struct Format {
  int bits;
  int fraction_bits;
  int bias;
  int overflow;  ///< the bits for a magnitude that is too large
  int nan;
};

Lanes narrow(Lanes x, Format to) {
  const Lanes word = x.reinterpreted();
  const Lanes magnitude_bits = word & 0x7fffffff;
  const Lanes magnitude = magnitude_bits.reinterpreted();
  const int dropped = 23 - to.fraction_bits;
  const Lanes normal =
      add_rounding(magnitude_bits - rebias(to.bias), dropped).unsigned_shift(dropped);
  // The last place of `rounder` is the format's least number, so the sum does the rounding.
  const double least_normal = std::ldexp(1, 1 - to.bias);
  const double rounder = std::ldexp(least_normal, dropped);
  const Lanes subnormal = (magnitude + rounder).reinterpreted() & ((2 << to.fraction_bits) - 1);
  const Lanes result = normal.at_most(to.overflow)
                           .unless(x.is_nan(), to.nan)
                           .unless(magnitude < least_normal, subnormal);
  const Lanes sign = word.unsigned_shift(32 - to.bits) & (1 << (to.bits - 1));
  return (result | sign).cast(Cast::Trunc, x.b->getIntNTy(to.bits));
}

}  // namespace

Lanes widen_bfloat16(Lanes bits) { return (to_words(bits) << 16).reinterpreted(); }

// Arithmetic gives one of its operands' NaNs, or the processor's own, whose low bits are zero.
std::vector<LowBits> low_bits_of(const ir::Body& body) {
  using enum ir::Primitive;
  std::vector<LowBits> known;
  const auto of_result = [&](const ir::Instruction& it) {
    if (it.dtype != DType::float32)
      return is_floating_point(it.dtype) ? LowBits::unknown : LowBits::zero_in_nan;
    if (it.as<ir::inst::Number>() || it.as<ir::inst::Constant>()) return LowBits::zero_in_nan;
    if (!it.as<ir::inst::Apply>()) return LowBits::unknown;
    const ir::Primitive primitive = it.as<ir::inst::Apply>()->primitive;
    if (primitive == cast && body[it.inputs[0]].dtype == DType::bfloat16) return LowBits::zero;
    if (primitive == reinterpret || info(primitive).typing == ir::Typing::approximate)
      return LowBits::unknown;
    const bool only_picks = primitive == select || primitive == negate || primitive == abs ||
                            primitive == minimum || primitive == maximum;
    LowBits least = only_picks ? LowBits::zero : LowBits::zero_in_nan;
    for (const auto* input = it.inputs.begin() + (primitive == select ? 1 : 0);
         input != it.inputs.end(); ++input)
      least = std::min(least, known[*input]);
    return least;
  };
  for (const ir::Instruction& it : body) known.push_back(of_result(it));
  return known;
}

Lanes with_short_nan(Lanes x) {
  return x.unless(x.is_nan(), ((x.reinterpreted() & -0x10000) | 0x400000).reinterpreted());
}

Bfloat16 narrow_to_bfloat16(Lanes x, LowBits low_bits) {
  Builder& b = *x.b;
  Lanes word = x.reinterpreted();
  if (low_bits != LowBits::zero) word = add_rounding(word, 16);
  // Rounding could carry a NaN into an infinity or a zero. All ones is a NaN too.
  if (low_bits == LowBits::unknown) word = word | x.is_nan().cast(Cast::SExt, b.getInt32Ty());
  const int lanes = lanes_of(x.value);
  llvm::Value* const halves = b.CreateBitCast(word.value, vector_of(b.getInt16Ty(), 2 * lanes));
  return {shuffle(b, halves, nullptr, lanes, [](int i) { return 2 * i + 1; }),
          (word & -0x10000).reinterpreted().value};
}

Lanes widen_float16(Lanes bits, bool native) {
  Builder& b = *bits.b;
  if (native && lanes_of(bits.value) == 1) {
    // LLVM 19 crashes on the one-lane vector form for AArch64.
    llvm::Value* const half =
        b.CreateBitCast(b.CreateExtractElement(bits.value, 0UL), b.getHalfTy());
    return bits.with(b.CreateVectorSplat(1, b.CreateFPExt(half, b.getFloatTy())));
  }
  if (native) return bits.cast(Cast::BitCast, b.getHalfTy()).cast(Cast::FPExt, b.getFloatTy());
  const Lanes word = to_words(bits);
  const Lanes magnitude = word & 0x7fff;
  const Lanes shifted = magnitude << 13;
  const Lanes subnormal = magnitude.cast(Cast::SIToFP, b.getFloatTy()) * 0x1p-24;
  const Lanes result = (shifted | 0x7f800000)
                           .unless(magnitude < 0x7c00, shifted + rebias(15))
                           .unless(magnitude < 0x400, subnormal.reinterpreted());
  return (result | (word & 0x8000) << 16).reinterpreted();
}

Lanes narrow_to_float16(Lanes x, bool native) {
  Builder& b = *x.b;
  if (native) return x.cast(Cast::FPTrunc, b.getHalfTy()).cast(Cast::BitCast, b.getInt16Ty());
  return narrow(x, {16, 10, 15, 0x7c00, 0x7e00});
}

// Both fit in float16: e5m2 is its high byte, and e4m3fn has one bit less of exponent.
Lanes widen_float8(Lanes bits, DType dtype, bool converts_float16) {
  const Lanes wide = bits.cast(Cast::ZExt, bits.b->getInt16Ty());
  if (dtype == DType::float8_e5m2) return widen_float16(wide << 8, converts_float16);
  const Lanes magnitude = wide & 0x7f;
  const Lanes moved = (magnitude << 7).unless(magnitude.equals(0x7f), 0x7e00);
  return widen_float16(moved | (wide & 0x80) << 8, converts_float16) * 256;
}

Lanes narrow_to_float8(Lanes x, DType dtype) {
  return narrow(
      x, dtype == DType::float8_e5m2 ? Format{8, 2, 15, 0x7c, 0x7f} : Format{8, 3, 7, 0x7e, 0x7f});
}

}  // namespace ridgeline::codegen
