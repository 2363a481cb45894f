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
     primitive<no_floats, Primitive::bit_and>, Operation::bit_and},
    {"bitwise_or|__or__(Operand input, Operand other)", "input | other", pointwise_forms,
     primitive<no_floats, Primitive::bit_or>, Operation::bit_or},
    {"bitwise_xor|__xor__(Operand input, Operand other)", "input ^ other", pointwise_forms,
     primitive<no_floats, Primitive::bit_xor>, Operation::bit_xor},
    {"bitwise_not(Tensor input)", "~input", exact_forms, pointwise<no_floats, invert>},
    {"bitwise_left_shift|__lshift__(Operand input, Operand other)", "input << other",
     pointwise_forms, primitive<only_integers, Primitive::shift_left>, Operation::shift_left},
    {"bitwise_right_shift|__rshift__(Operand input, Operand other)", "input >> other",
     pointwise_forms, primitive<only_integers, Primitive::shift_right>, Operation::shift_right},
};

}  // namespace ridgeline::ops
