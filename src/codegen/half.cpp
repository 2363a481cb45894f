#include "codegen/half.h"

namespace ridgeline::codegen {
namespace {

using Cast = llvm::Instruction::CastOps;

Lanes to_words(Lanes bits) { return bits.cast(Cast::ZExt, bits.b->getInt32Ty()); }

/// Adds what makes dropping the low `dropped` bits round to nearest, ties to even.
Lanes add_rounding(Lanes word, int dropped) {
  const Lanes odd = word.unsigned_shift(dropped) & 1;
  return word + ((1 << (dropped - 1)) - 1) + odd;
}

constexpr int rebias = (127 - 15) << 23;

}  // namespace

Lanes widen_bfloat16(Lanes bits) { return (to_words(bits) << 16).reinterpreted(); }

Bfloat16 narrow_to_bfloat16(Lanes x) {
  Builder& b = *x.b;
  const Lanes rounded = add_rounding(x.reinterpreted(), 16);
  // Rounding could carry a NaN into an infinity or a zero. All ones is a NaN too.
  const Lanes word = rounded | x.is_nan().cast(Cast::SExt, b.getInt32Ty());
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
                           .unless(magnitude < 0x7c00, shifted + rebias)
                           .unless(magnitude < 0x400, subnormal.reinterpreted());
  return (result | (word & 0x8000) << 16).reinterpreted();
}

Lanes narrow_to_float16(Lanes x, bool native) {
  Builder& b = *x.b;
  if (native) return x.cast(Cast::FPTrunc, b.getHalfTy()).cast(Cast::BitCast, b.getInt16Ty());
  const Lanes word = x.reinterpreted();
  const Lanes magnitude_bits = word & 0x7fffffff;
  const Lanes magnitude = magnitude_bits.reinterpreted();
  const Lanes normal = add_rounding(magnitude_bits - rebias, 13).unsigned_shift(13);
  // The last place of 0.5 is the least float16, so this sum does the rounding.
  const Lanes subnormal = (magnitude + 0.5).reinterpreted() & 0x7ff;
  const Lanes result = word.like(0x7c00)
                           .unless(x.is_nan(), 0x7e00)
                           .unless(magnitude < 65520, normal)
                           .unless(magnitude < 0x1p-14, subnormal);
  return (result | (word.unsigned_shift(16) & 0x8000)).cast(Cast::Trunc, b.getInt16Ty());
}

}  // namespace ridgeline::codegen
