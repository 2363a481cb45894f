#include "codegen/half.h"

namespace ridgeline::codegen {
namespace {

using llvm::Value;

/// The types and constants of one vector width.
struct Types {
  Types(Builder& builder, const Value* like)
      : halves(vector_of(builder.getInt16Ty(), lanes_of(like))),
        words(vector_of(builder.getInt32Ty(), lanes_of(like))),
        floats(vector_of(builder.getFloatTy(), lanes_of(like))),
        float16s(vector_of(builder.getHalfTy(), lanes_of(like))) {}

  Value* word(std::uint32_t value) const { return llvm::ConstantInt::get(words, value); }
  Value* real(double value) const { return llvm::ConstantFP::get(floats, value); }

  llvm::Type* halves;
  llvm::Type* words;
  llvm::Type* floats;
  llvm::Type* float16s;
};

/// Adds what makes dropping the low `dropped` bits round to nearest, ties to even.
Value* add_rounding(Builder& b, const Types& types, Value* word, int dropped) {
  Value* const odd = b.CreateAnd(b.CreateLShr(word, dropped), 1);
  return b.CreateAdd(b.CreateAdd(word, types.word((1U << (dropped - 1)) - 1)), odd);
}

constexpr std::uint32_t rebias = (127 - 15) << 23;

}  // namespace

Value* widen_bfloat16(Builder& builder, Value* bits) {
  const Types types(builder, bits);
  return builder.CreateBitCast(builder.CreateShl(builder.CreateZExt(bits, types.words), 16),
                               types.floats);
}

Bfloat16 narrow_to_bfloat16(Builder& builder, Value* value) {
  Builder& b = builder;
  const Types types(b, value);
  // Rounding could carry a NaN into an infinity or a zero. All ones is a NaN too.
  Value* const word = b.CreateOr(add_rounding(b, types, b.CreateBitCast(value, types.words), 16),
                                 b.CreateSExt(b.CreateFCmpUNO(value, value), types.words));
  const int lanes = lanes_of(value);
  Value* const halves = b.CreateBitCast(word, vector_of(b.getInt16Ty(), 2 * lanes));
  return {shuffle(b, halves, nullptr, lanes, [](int i) { return 2 * i + 1; }),
          b.CreateBitCast(b.CreateAnd(word, types.word(0xffff0000)), types.floats)};
}

Value* widen_float16(Builder& builder, Value* bits, bool native) {
  Builder& b = builder;
  const Types types(b, bits);
  if (native && lanes_of(bits) == 1) {
    // LLVM 19 crashes on the one-lane vector form for AArch64.
    Value* const half = b.CreateBitCast(b.CreateExtractElement(bits, 0UL), b.getHalfTy());
    return b.CreateVectorSplat(1, b.CreateFPExt(half, b.getFloatTy()));
  }
  if (native) return b.CreateFPExt(b.CreateBitCast(bits, types.float16s), types.floats);
  Value* const word = b.CreateZExt(bits, types.words);
  Value* const magnitude = b.CreateAnd(word, 0x7fff);
  Value* const shifted = b.CreateShl(magnitude, 13);
  Value* const subnormal =
      b.CreateFMul(b.CreateSIToFP(magnitude, types.floats), types.real(0x1p-24));
  Value* result =
      b.CreateSelect(b.CreateICmpSLT(magnitude, types.word(0x7c00)),
                     b.CreateAdd(shifted, types.word(rebias)), b.CreateOr(shifted, 0x7f800000));
  result = b.CreateSelect(b.CreateICmpSLT(magnitude, types.word(0x400)),
                          b.CreateBitCast(subnormal, types.words), result);
  return b.CreateBitCast(b.CreateOr(result, b.CreateShl(b.CreateAnd(word, 0x8000), 16)),
                         types.floats);
}

Value* narrow_to_float16(Builder& builder, Value* value, bool native) {
  Builder& b = builder;
  const Types types(b, value);
  if (native) return b.CreateBitCast(b.CreateFPTrunc(value, types.float16s), types.halves);
  Value* const word = b.CreateBitCast(value, types.words);
  Value* const magnitude_bits = b.CreateAnd(word, 0x7fffffff);
  Value* const magnitude = b.CreateBitCast(magnitude_bits, types.floats);
  Value* const normal =
      b.CreateLShr(add_rounding(b, types, b.CreateSub(magnitude_bits, types.word(rebias)), 13), 13);
  // The last place of 0.5 is the least float16, so this sum does the rounding.
  Value* const subnormal =
      b.CreateAnd(b.CreateBitCast(b.CreateFAdd(magnitude, types.real(0.5)), types.words), 0x7ff);
  Value* result =
      b.CreateSelect(b.CreateFCmpUNO(value, value), types.word(0x7e00), types.word(0x7c00));
  result = b.CreateSelect(b.CreateFCmpOLT(magnitude, types.real(65520)), normal, result);
  result = b.CreateSelect(b.CreateFCmpOLT(magnitude, types.real(0x1p-14)), subnormal, result);
  return b.CreateTrunc(b.CreateOr(result, b.CreateAnd(b.CreateLShr(word, 16), 0x8000)),
                       types.halves);
}

}  // namespace ridgeline::codegen
