// Logical, bitwise and shift operators.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

template <Primitive Which>
Element logical(Element a, Element b) {
  return a.to(DType::bool_).apply(Which, {b.to(DType::bool_)});
}

Element logical_not(Element x) { return !x.to(DType::bool_); }
Element invert(Element x) { return x ^ -1; }

void refuse_floats(Scalar a, Scalar b) {
  if (either_is_real(a, b)) fail<TypeError>("needs ints, but was given a float");
}

template <class Operation>
Scalar number_bits(Scalar a, Scalar b, DType /*unused*/) {
  refuse_floats(a, b);
  const std::int64_t bits = Operation()(a.to_int(), b.to_int());
  return std::max(a.kind(), b.kind()) == Scalar::Kind::boolean ? Scalar(bits != 0) : Scalar(bits);
}

template <bool Left>
Scalar number_shift(Scalar a, Scalar b, DType /*unused*/) {
  refuse_floats(a, b);
  const auto count = static_cast<std::uint64_t>(b.to_int());
  if (Left) return count < 64 ? a.to_int() << count : 0;
  return a.to_int() >> std::min<std::uint64_t>(count, 63);
}

}  // namespace

extern const Definitions bitwise_operators = {
    {"logical_and(Tensor input, Tensor other)", "whether both are nonzero", pointwise_forms,
     pointwise<common, logical<Primitive::bit_and>>},
    {"logical_or(Tensor input, Tensor other)", "whether either is nonzero", pointwise_forms,
     pointwise<common, logical<Primitive::bit_or>>},
    {"logical_xor(Tensor input, Tensor other)", "whether just one is nonzero", pointwise_forms,
     pointwise<common, logical<Primitive::bit_xor>>},
    {"logical_not(Tensor input)", "whether each element is zero", pointwise_forms,
     pointwise<common, logical_not>},
    {"bitwise_and|__and__(Operand input, Operand other)", "input & other", pointwise_forms,
     primitive<no_floats, Primitive::bit_and>, number_bits<std::bit_and<>>},
    {"bitwise_or|__or__(Operand input, Operand other)", "input | other", pointwise_forms,
     primitive<no_floats, Primitive::bit_or>, number_bits<std::bit_or<>>},
    {"bitwise_xor|__xor__(Operand input, Operand other)", "input ^ other", pointwise_forms,
     primitive<no_floats, Primitive::bit_xor>, number_bits<std::bit_xor<>>},
    {"bitwise_not(Tensor input)", "~input", exact_forms, pointwise<no_floats, invert>},
    {"bitwise_left_shift|__lshift__(Operand input, Operand other)", "input << other",
     pointwise_forms, primitive<only_integers, Primitive::shift_left>, number_shift<true>},
    {"bitwise_right_shift|__rshift__(Operand input, Operand other)", "input >> other",
     pointwise_forms, primitive<only_integers, Primitive::shift_right>, number_shift<false>},
};

}  // namespace ridgeline::ops
