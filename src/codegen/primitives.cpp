#include "codegen/primitives.h"

#include <llvm/IR/Intrinsics.h>

#include "codegen/half.h"
#include "core/fail.h"
#include "core/promotion.h"

namespace ridgeline::codegen {
namespace {

using graph::Primitive;
using llvm::Value;

bool is_half(DType dtype) { return core::compute_dtype(dtype) != dtype; }
bool is_signed(DType dtype) { return dtype != DType::bool_ && dtype != DType::uint8; }

}  // namespace

llvm::Type* PrimitiveEmitter::stored_type(DType dtype) const {
  if (dtype == DType::float32) return builder_.getFloatTy();
  if (dtype == DType::float64) return builder_.getDoubleTy();
  return builder_.getIntNTy(8 * itemsize(dtype));
}

Value* PrimitiveEmitter::from_stored(DType dtype, Value* value) {
  return dtype == DType::bool_ ? builder_.CreateIsNotNull(value) : value;
}

Value* PrimitiveEmitter::to_stored(DType dtype, Value* value) {
  if (dtype != DType::bool_) return value;
  return builder_.CreateZExt(value, vector_of(builder_.getInt8Ty(), lanes_of(value)));
}

Value* PrimitiveEmitter::from_word(DType dtype, Value* word) {
  Value* const bits = builder_.CreateTrunc(word, builder_.getIntNTy(8 * itemsize(dtype)));
  return from_stored(dtype, builder_.CreateBitCast(bits, vector_of(stored_type(dtype), 1)));
}

Value* PrimitiveEmitter::emit(const graph::Instruction& instruction, DType input_dtype,
                              std::span<Value* const> inputs) {
  Builder& b = builder_;
  const bool real = is_floating_point(input_dtype);
  const auto add = [&](Value* x, Value* y) {
    if (input_dtype == DType::bool_) return b.CreateOr(x, y);
    return real ? b.CreateFAdd(x, y) : b.CreateAdd(x, y);
  };
  const auto multiply = [&](Value* x, Value* y) {
    if (input_dtype == DType::bool_) return b.CreateAnd(x, y);
    return real ? b.CreateFMul(x, y) : b.CreateMul(x, y);
  };
  Value* const x = inputs[0];
  switch (instruction.primitive) {
    case Primitive::cast:
      return cast(x, input_dtype, instruction.dtype);
    case Primitive::add:
      return add(x, inputs[1]);
    case Primitive::subtract:
      return real ? b.CreateFSub(x, inputs[1]) : b.CreateSub(x, inputs[1]);
    case Primitive::multiply:
      return multiply(x, inputs[1]);
    case Primitive::divide:
      return b.CreateFDiv(x, inputs[1]);
    case Primitive::negate:
      return real ? b.CreateFNeg(x) : b.CreateNeg(x);
    case Primitive::multiply_add:
      if (!real) return add(multiply(x, inputs[1]), inputs[2]);
      return b.CreateIntrinsic(llvm::Intrinsic::fma, {x->getType()}, {x, inputs[1], inputs[2]});
    case Primitive::less:
      if (real) return b.CreateFCmpOLT(x, inputs[1]);
      return is_signed(input_dtype) ? b.CreateICmpSLT(x, inputs[1]) : b.CreateICmpULT(x, inputs[1]);
    case Primitive::select:
      return b.CreateSelect(x, inputs[1], inputs[2]);
    default:
      core::fail<RuntimeError>("internal error: the back end must emit {} itself",
                               info(instruction.primitive).name);
  }
}

Value* PrimitiveEmitter::cast(Value* value, DType from, DType to) {
  // As in PyTorch, half types convert by way of float32.
  if (from == to) return value;
  if (is_half(from)) return cast(widen_half(value, from), DType::float32, to);
  if (is_half(to)) return narrow_to_half(cast(value, from, DType::float32), to);

  Builder& b = builder_;
  if (to == DType::bool_) {
    Value* const zero = llvm::Constant::getNullValue(value->getType());
    return is_floating_point(from) ? b.CreateFCmpUNE(value, zero) : b.CreateICmpNE(value, zero);
  }
  llvm::Type* const type = vector_of(stored_type(to), lanes_of(value));
  if (is_floating_point(from)) {
    return is_floating_point(to) ? b.CreateFPCast(value, type) : float_to_integer(value, to);
  }
  if (!is_floating_point(to)) return b.CreateIntCast(value, type, is_signed(from));
  if (itemsize(from) < 4) {
    value = b.CreateIntCast(value, vector_of(b.getInt32Ty(), lanes_of(value)), is_signed(from));
  }
  return b.CreateSIToFP(value, type);
}

Value* PrimitiveEmitter::float_to_integer(Value* value, DType to) {
  // uint8 is defined by way of int64. A float32 beyond int32 ends in eight zero bits either way.
  const bool wide =
      to == DType::int64 || (to == DType::uint8 && value->getType()->getScalarType()->isDoubleTy());
  const int bits = wide ? 64 : 32;
  Builder& b = builder_;
  llvm::Type* const type = vector_of(b.getIntNTy(bits), lanes_of(value));
  Value* const in_range =
      b.CreateFCmpOLT(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value),
                      llvm::ConstantFP::get(value->getType(), wide ? 0x1p63 : 0x1p31));
  Value* const whole =
      b.CreateSelect(in_range, b.CreateFPToSI(value, type),
                     llvm::ConstantInt::get(type, llvm::APInt::getSignedMinValue(bits)));
  return b.CreateTrunc(whole, vector_of(stored_type(to), lanes_of(value)));
}

Value* PrimitiveEmitter::widen_half(Value* bits, DType from) {
  if (from == DType::float16) return widen_float16(builder_, bits, converts_float16_);
  Value* const known = rounded_.lookup(bits);
  return known != nullptr ? known : widen_bfloat16(builder_, bits);
}

Value* PrimitiveEmitter::narrow_to_half(Value* value, DType to) {
  if (to == DType::float16) return narrow_to_float16(builder_, value, converts_float16_);
  const auto [bits, rounded] = narrow_to_bfloat16(builder_, value);
  rounded_[bits] = rounded;
  return bits;
}

}  // namespace ridgeline::codegen
