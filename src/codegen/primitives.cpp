#include "codegen/primitives.h"

#include <cmath>
#include <limits>

#include "codegen/control.h"
#include "codegen/draws.h"
#include "codegen/half.h"
#include "codegen/math.h"
#include "core/fail.h"
#include "core/promotion.h"

namespace ridgeline::codegen {
namespace {

using core::is_signed;
using ir::Primitive;
using llvm::Value;

bool is_half(DType dtype) { return core::compute_dtype(dtype) != dtype; }

[[noreturn]] void unknown(Primitive primitive) {
  fail<RuntimeError>("internal error, please report it: no code for {} on this dtype",
                     info(primitive).name);
}

/// Long division in binary, for magnitudes. Every step is exact. LLVM's `frem` is not, on a GPU.
Lanes remainder_by_halving(Lanes dividend, Lanes divisor) {
  Builder& b = *dividend.b;
  const Lanes is_valid = (dividend < std::numeric_limits<double>::infinity()) & (divisor > 0);
  dividend = dividend.unless(!is_valid, 0);
  divisor = divisor.unless(!is_valid, 1);
  const auto can_double = [&](const Values& part) {
    return !(divisor.with(part[0]) * 2 > dividend);
  };
  const Values greatest = iterate(
      b, {divisor.value},
      [&](const Values& part) { return b.CreateOrReduce(can_double(part).value); },
      [&](const Values& part) -> Values {
        return {divisor.with(part[0]).unless(can_double(part), divisor.with(part[0]) * 2).value};
      });
  const Values done = iterate(
      b, {dividend.value, greatest[0]},
      [&](const Values& state) {
        return b.CreateOrReduce((!(divisor.with(state[0]) < divisor)).value);
      },
      [&](const Values& state) -> Values {
        const Lanes rest = divisor.with(state[0]);
        const Lanes part = divisor.with(state[1]);
        return {rest.unless(!(rest < part), rest - part).value,
                part.unless(part > divisor, part * 0.5).value};
      });
  return dividend.with(done[0]).unless(!is_valid, std::numeric_limits<double>::quiet_NaN());
}

/// While the quotient is a small integer, one FMA gives the exact remainder. Rounding may have made
/// that quotient one too large.
Lanes fmod(Lanes x, Lanes y) {
  const Lanes dividend = x.abs();
  const Lanes divisor = y.abs();
  const Lanes quotient = (dividend / divisor).intrinsic(llvm::Intrinsic::trunc);
  const auto remainder = [&](Lanes times) { return (-times).fma(divisor, dividend); };
  const Lanes first_try = remainder(quotient);
  const Lanes is_usual = (quotient < std::ldexp(1, x.bits() == 32 ? 23 : 52)) &
                         (divisor < std::numeric_limits<double>::infinity());
  return first_try.unless(first_try < 0, remainder(quotient - 1))
      .unless_rarely(!is_usual, [&] { return remainder_by_halving(dividend, divisor); })
      .with_sign_of(x);
}

/// Vector units multiply at most 32 bits by 32, so wider factors go by halves.
Lanes multiply_high(Lanes x, Lanes y) {
  const int bits = x.bits();
  if (lanes_of(x.value) == 1) {
    // LLVM 18 crashes on the one-lane vector form.
    Builder& b = *x.b;
    const auto widen = [&](Lanes it) {
      return b.CreateZExt(b.CreateExtractElement(it.value, 0UL), b.getIntNTy(2 * bits));
    };
    Value* const wide_x = widen(x);
    Value* const high = b.CreateLShr(b.CreateMul(wide_x, widen(y)), bits);
    return x.with(b.CreateVectorSplat(1, b.CreateTrunc(high, b.getIntNTy(bits))));
  }
  if (bits < 64) {
    const auto widen = [&](Lanes it) {
      return it.cast(llvm::Instruction::ZExt, x.b->getIntNTy(2 * bits));
    };
    return (widen(x) * widen(y))
        .unsigned_shift(bits)
        .cast(llvm::Instruction::Trunc, x.b->getIntNTy(bits));
  }
  const auto low = [](Lanes it) { return it & 0xffffffff; };
  const auto high = [](Lanes it) { return it.unsigned_shift(32); };
  const Lanes first = high(x) * low(y) + high(low(x) * low(y));
  const Lanes second = low(x) * high(y) + low(first);
  return high(x) * high(y) + high(first) + high(second);
}

/// Squares and multiplies until no lane has a bit of its exponent left.
Lanes integer_power(Lanes base, Lanes exponent, bool is_signed) {
  Builder& b = *base.b;
  Lanes first = base.like(1);
  if (is_signed) {
    const Lanes negative = exponent < 0;
    first = first.unless(negative & !(base.equals(1) | base.equals(-1)), 0);
    exponent = exponent.unless(negative, exponent & 1);
  }
  const auto bits_left = [&](const Values& state) {
    return b.CreateOrReduce(b.CreateIsNotNull(state[2]));
  };
  const auto step = [&](const Values& state) -> Values {
    const Lanes product = base.with(state[0]);
    const Lanes square = base.with(state[1]);
    return {product.unless((base.with(state[2]) & 1).equals(1), product * square).value,
            (square * square).value, b.CreateLShr(state[2], 1)};
  };
  return base.with(iterate(b, {first.value, base.value, exponent.value}, bits_left, step)[0]);
}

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

Value* PrimitiveEmitter::emit(const ir::Instruction& instruction, DType input_dtype,
                              std::span<Value* const> inputs, LowBits low_bits) {
  const Primitive primitive = instruction.as<ir::inst::Apply>()->primitive;
  if (primitive == Primitive::cast)
    return cast(inputs[0], input_dtype, instruction.dtype, low_bits);
  if (primitive == Primitive::reinterpret) {
    llvm::Type* const type = vector_of(stored_type(instruction.dtype), lanes_of(inputs[0]));
    return from_stored(instruction.dtype,
                       builder_.CreateBitCast(to_stored(input_dtype, inputs[0]), type));
  }
  if (primitive == Primitive::select) return builder_.CreateSelect(inputs[0], inputs[1], inputs[2]);
  llvm::SmallVector<Lanes, 3> lanes;
  for (Value* const input : inputs) lanes.push_back({&builder_, input});
  return is_floating_point(input_dtype) ? on_floats(primitive, lanes).value
                                        : on_integers(primitive, input_dtype, lanes).value;
}

Lanes PrimitiveEmitter::on_floats(Primitive primitive, std::span<const Lanes> inputs) {
  const Lanes x = inputs.front();
  if (info(primitive).typing == ir::Typing::approximate) {
    const std::optional<Lanes> inlined = inlined_function(primitive, x);
    return inlined ? *inlined : library_(primitive, inputs);
  }
  const Lanes y = inputs[inputs.size() > 1 ? 1 : 0];
  // clang-format off
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::divide: return x / y;
    case Primitive::fmod: return fmod(x, y);
    case Primitive::negate: return -x;
    case Primitive::multiply_add: return x.fma(y, inputs[2]);
    case Primitive::less: return x < y;
    case Primitive::less_equal: return x.with(builder_.CreateFCmpOLE(x.value, y.value));
    case Primitive::equal: return x.equals(y);
    case Primitive::minimum: return x.at_most(y).unless(y.is_nan(), y);
    case Primitive::maximum: return x.at_least(y).unless(y.is_nan(), y);
    case Primitive::abs: return x.abs();
    case Primitive::copysign: return x.with_sign_of(y);
    case Primitive::sqrt: return x.intrinsic(llvm::Intrinsic::sqrt);
    case Primitive::floor: return x.intrinsic(llvm::Intrinsic::floor);
    case Primitive::ceil: return x.intrinsic(llvm::Intrinsic::ceil);
    case Primitive::trunc: return x.intrinsic(llvm::Intrinsic::trunc);
    case Primitive::round: return x.intrinsic(llvm::Intrinsic::nearbyint);
    default: unknown(primitive);
  }
  // clang-format on
}

Lanes PrimitiveEmitter::on_integers(Primitive primitive, DType dtype,
                                    std::span<const Lanes> inputs) {
  Builder& b = builder_;
  const Lanes x = inputs.front();
  const Lanes y = inputs[inputs.size() > 1 ? 1 : 0];
  const bool sign = is_signed(dtype);
  const auto add = [&](Lanes p, Lanes q) { return dtype == DType::bool_ ? p | q : p + q; };
  const auto multiply = [&](Lanes p, Lanes q) { return dtype == DType::bool_ ? p & q : p * q; };
  const auto less = [&](Lanes p, Lanes q) {
    return sign ? p < q : p.with(b.CreateICmpULT(p.value, q.value));
  };
  const auto shifts_out = [&] { return y.with(b.CreateICmpUGE(y.value, y.like(y.bits()).value)); };
  // clang-format off
  switch (primitive) {
    case Primitive::add: return add(x, y);
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return multiply(x, y);
    case Primitive::multiply_high: return multiply_high(x, y);
    case Primitive::divide: return divide_integers(dtype, x, y.unless(y.equals(0), 1));
    case Primitive::negate: return -x;
    case Primitive::multiply_add: return add(multiply(x, y), inputs[2]);
    case Primitive::less: return less(x, y);
    case Primitive::less_equal: return !less(y, x);
    case Primitive::equal: return x.equals(y);
    case Primitive::minimum: return x.unless(less(y, x), y);
    case Primitive::maximum: return x.unless(less(x, y), y);
    case Primitive::abs: return sign ? x.unless(x < 0, -x) : x;
    case Primitive::bit_and: return x & y;
    case Primitive::bit_or: return x | y;
    case Primitive::bit_xor: return x.with(b.CreateXor(x.value, y.value));
    case Primitive::shift_left: return (x << y).unless(shifts_out(), 0);
    case Primitive::shift_right:
      if (sign) return x >> y.unless(shifts_out(), y.bits() - 1);
      return x.unsigned_shift(y).unless(shifts_out(), 0);
    case Primitive::random_low: return x.with(random_bits(b, x.value, y.value)[0]);
    case Primitive::random_high: return x.with(random_bits(b, x.value, y.value)[1]);
    case Primitive::integer_power: return integer_power(x, y, sign);
    default: unknown(primitive);
  }
  // clang-format on
}

/// No processor divides vectors of integers, but floats with bits to spare give the same quotient.
Lanes PrimitiveEmitter::divide_integers(DType dtype, Lanes dividend, Lanes divisor) {
  if (itemsize(dtype) == 8 && overrides_.divide != nullptr && lanes_of(dividend.value) > 1) {
    if (dtype == DType::uint64) return overrides_.divide(dividend, divisor);
    const auto magnitude = [](Lanes x) { return x.unless(x < 0, -x); };
    const Lanes quotient = overrides_.divide(magnitude(dividend), magnitude(divisor));
    return quotient.unless(dividend.with(builder_.CreateXor(dividend.value, divisor.value)) < 0,
                           -quotient);
  }
  if (dtype == DType::uint64)
    return dividend.with(builder_.CreateUDiv(dividend.value, divisor.value));
  if (dtype == DType::int64) {
    const Lanes negates = divisor.equals(-1);
    return (dividend / divisor.unless(negates, 1)).unless(negates, -dividend);
  }
  const DType real = itemsize(dtype) == 4 ? DType::float64 : DType::float32;
  return dividend.with(
      cast(builder_.CreateFDiv(cast(dividend.value, dtype, real), cast(divisor.value, dtype, real)),
           real, dtype));
}

Value* PrimitiveEmitter::cast(Value* value, DType from, DType to, LowBits low_bits) {
  // As in PyTorch, half types convert by way of float32.
  if (from == to) return value;
  if (is_half(from)) return cast(widen_half(value, from), DType::float32, to);
  if (is_half(to)) {
    Value* const wide = cast(value, from, DType::float32);
    // A type of 16 bits holds every integer of 8, so nothing is rounded.
    if (itemsize(from) > 1 || itemsize(to) == 1) return narrow_to_half(wide, to, low_bits);
    Value* const bits = narrow_to_half(wide, to, LowBits::zero);
    rounded_[{bits, to}] = wide;
    return bits;
  }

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
  return from == DType::uint32 || from == DType::uint64 ? b.CreateUIToFP(value, type)
                                                        : b.CreateSIToFP(value, type);
}

Value* PrimitiveEmitter::float_to_integer(Value* value, DType to) {
  if (to == DType::uint64) {
    const Lanes x{&builder_, value};
    const Lanes is_high = x.equals(0x1p63) | (x > 0x1p63);
    const Lanes low = x.with(float_to_integer(x.unless(is_high, x - 0x1p63).value, DType::int64));
    return low.unless(is_high, low + -0x1p63).value;
  }
  // uint8 is defined by way of int64. A float32 beyond int32 ends in eight zero bits either way.
  const bool wide = to == DType::int64 || to == DType::uint32 ||
                    (to == DType::uint8 && value->getType()->getScalarType()->isDoubleTy());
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
  if (const auto known = rounded_.find({bits, from}); known != rounded_.end()) return known->second;
  if (from == DType::float16) return widen_float16({&builder_, bits}, converts_float16_).value;
  if (itemsize(from) == 1) return widen_float8({&builder_, bits}, from, converts_float16_).value;
  return widen_bfloat16({&builder_, bits}).value;
}

Value* PrimitiveEmitter::narrow_to_half(Value* value, DType to, LowBits low_bits) {
  if (overrides_.narrow != nullptr && itemsize(to) == 2)
    return overrides_.narrow({&builder_, value}, to).value;
  if (to == DType::float16) return narrow_to_float16({&builder_, value}, converts_float16_).value;
  if (itemsize(to) == 1) return narrow_to_float8({&builder_, value}, to).value;
  const auto [bits, rounded] = narrow_to_bfloat16({&builder_, value}, low_bits);
  rounded_[{bits, to}] = rounded;
  return bits;
}

}  // namespace ridgeline::codegen
