// Sums, products and signs.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

void refuse_bool(const Value& operand) {
  if (operand.is_tensor() ? operand.tensor().dtype == DType::bool_
                          : operand.kind() == kinds::boolean) {
    fail<TypeError>("bool is not supported; convert it to an integer dtype first");
  }
}

Value add_scaled(Call& call, bool subtract) {
  Pointwise op(call, common);
  Number alpha = call.number("alpha");
  const bool fits = call["alpha"].kind() == kinds::boolean
                        ? op.dtype() == DType::bool_
                        : is_floating_point(op.dtype()) || !alpha.value.is_floating_point();
  if (!fits) {
    fail<TypeError>("alpha is {}, which does not suit a result of dtype {}", to_string(alpha.value),
                    name(op.dtype()));
  }
  const Element input = op.operand("input");
  const Element other = op.operand("other");
  if (call.holds("alpha", Operation::equal, 1)) {
    return op.finish(subtract ? input - other : input + other);
  }
  if (subtract) alpha = call.numbers().apply(Operation::negate, alpha);
  return op.finish(multiply_add(other, op.fitting(alpha), input));
}

Value add(Call& call) { return add_scaled(call, false); }

Value sub(Call& call) {
  refuse_bool(call["input"]);
  refuse_bool(call["other"]);
  return add_scaled(call, true);
}

Value reversed_sub(Call& call) {
  call.swap_arguments("input", "other");
  return sub(call);
}

/// PyTorch computes `0.1 * x` as `x * 0.1`.
Value mul(Call& call) {
  if (!call["input"].is_tensor()) call.swap_arguments("input", "other");
  Pointwise op(call, common);
  const Element input = op.operand("input");
  return op.finish(input * op.second_factor());
}

Element sign(Element x) {
  return x.dtype() == DType::bool_ ? x
                                   : select(x > 0, x.constant(1), select(x < 0, x.constant(-1), 0));
}

Element signbit(Element x) { return (x.is_real() ? apply(Primitive::copysign, 1, x) : x) < 0; }

Value positive(Call& call) {
  refuse_bool(call["input"]);
  return call["input"];
}

template <bool Divides>
Value add_combined(Call& call) {
  if (Divides && !is_floating_point(call.tensor("tensor1").dtype) &&
      !is_floating_point(call.tensor("tensor2").dtype)) {
    fail<TypeError>("tensor1 and tensor2 are both integers; convert one to a floating dtype");
  }
  Pointwise op(call, no_bool);
  const Element input = op.operand("input");
  const Element value =
      op.unrounded(checked_for(call, call.number("value"), core::compute_dtype(op.dtype())));
  const Element scaled = value * op.operand("tensor1");
  return op.finish(Divides ? input + scaled / op.operand("tensor2")
                           : multiply_add(scaled, op.operand("tensor2"), input));
}

/// Works from the nearer end, so that weights 0 and 1 give the ends exactly.
Value lerp(Call& call) {
  const DType dtype = call.tensor("input").dtype;
  for (const std::string_view parameter : {"end", "weight"}) {
    const Value& other = call[parameter];
    const bool is_one_weight =
        parameter == "weight" && other.is_tensor() && other.tensor().layout.rank() == 0;
    if (other.is_tensor() && !is_one_weight && other.tensor().dtype != dtype) {
      fail<TypeError>("input is {}, but another operand is {}", name(dtype),
                      name(other.tensor().dtype));
    }
  }
  Pointwise op(call, only_floats, call.operands().first(call["weight"].is_tensor() ? 3 : 2));
  const Element start = op.operand("input");
  const Element end = op.operand("end");
  const Element weight =
      call["weight"].is_tensor() ? op.operand("weight") : op.unrounded(call["weight"]);
  const Element near_start = abs(weight) < 0.5;
  const Element factor = select(near_start, weight, weight - 1);
  const Element distance = end - start;
  return op.finish(multiply_add(factor, distance, select(near_start, start, end)));
}

}  // namespace

extern const Definitions arithmetic_operators = {
    {"add(Operand input, Operand other, *, Number alpha=1)", "input + alpha * other",
     pointwise_forms, add, Operation::add},
    {"sub|subtract(Operand input, Operand other, *, Number alpha=1)", "input - alpha * other",
     pointwise_forms, sub, Operation::subtract},
    {"rsub(Operand input, Operand other, *, Number alpha=1)", "other - alpha * input", is_pointwise,
     reversed_sub, Operation::reversed_subtract},
    {"mul|multiply(Operand input, Operand other)", "input * other", pointwise_forms, mul,
     Operation::multiply},
    {"neg|negative(Operand input)", "-input", exact_forms, primitive<no_bool, Primitive::negate>,
     Operation::negate},
    {"positive(Tensor input)", "input itself", is_pointwise, positive},
    {"abs|absolute|prim::abs(Operand input)", "the magnitude", exact_forms,
     primitive<no_bool, Primitive::abs>, Operation::magnitude},
    {"sign|sgn(Tensor input)", "-1, 0 or 1; 0 for NaN", exact_forms, pointwise<common, sign>},
    {"signbit(Tensor input)", "whether the sign bit is set", is_pointwise | has_out,
     pointwise<common, signbit>},
    {"copysign(Tensor input, Operand other)", "the magnitude of input with the sign of other",
     pointwise_forms, primitive<to_float, Primitive::copysign>},
    {"addcmul(Tensor input, Tensor tensor1, Tensor tensor2, *, Number value=1)",
     "input + value * tensor1 * tensor2", pointwise_forms, add_combined<false>},
    {"addcdiv(Tensor input, Tensor tensor1, Tensor tensor2, *, Number value=1)",
     "input + value * tensor1 / tensor2", pointwise_forms, add_combined<true>},
    {"lerp(Tensor input, Tensor end, Operand weight)", "input + weight * (end - input)",
     pointwise_forms, lerp},
};

}  // namespace ridgeline::ops
