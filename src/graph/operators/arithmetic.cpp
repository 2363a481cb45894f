// Rows for add, sub, mul, div and neg.

#include <functional>

#include "core/fail.h"
#include "graph/pointwise.h"

namespace ridgeline::graph {
namespace {

using core::fail;

/// Floats if either is one, and otherwise integers, which wrap.
template <class Operation>
Scalar number_arithmetic(Scalar a, Scalar b, DType /*unused*/) {
  if (a.is_floating_point() || b.is_floating_point()) {
    return Operation()(a.to_double(), b.to_double());
  }
  return Operation()(static_cast<std::uint64_t>(a.to_int()),
                     static_cast<std::uint64_t>(b.to_int()));
}

Scalar divide_numbers(Scalar a, Scalar b, DType /*unused*/) {
  return a.to_double() / b.to_double();
}

Scalar negate_number(Scalar a, Scalar /*unused*/, DType /*unused*/) {
  return a.is_floating_point() ? Scalar(-a.to_double())
                               : Scalar(-static_cast<std::uint64_t>(a.to_int()));
}

Scalar is_one(Scalar a, Scalar /*unused*/, DType /*unused*/) { return a.to_double() == 1; }

void refuse_bool(const Value& operand) {
  if (operand.is_tensor() ? operand.tensor().dtype == DType::bool_
                          : operand.kind() == kinds::boolean) {
    fail<TypeError>("bool is not supported; convert it to an integer dtype first");
  }
}

Value add_scaled(Call& call, bool subtract) {
  Pointwise op(call, 2, Promote::common);
  Number alpha = call.number(2);
  const bool fits = call[2].kind() == kinds::boolean
                        ? op.dtype() == DType::bool_
                        : is_floating_point(op.dtype()) || !alpha.value.is_floating_point();
  if (!fits) {
    fail<TypeError>("alpha is {}, which does not suit a result of dtype {}", to_string(alpha.value),
                    name(op.dtype()));
  }
  const Element input = op.operand(0);
  const Element other = op.operand(1);
  NumberProgram& numbers = call.numbers();
  if (numbers.pin(numbers.apply(is_one, alpha)).to_bool()) {
    return op.finish(subtract ? input - other : input + other);
  }
  if (subtract) alpha = numbers.apply(negate_number, alpha);
  return op.finish(multiply_add(other, op.rounded(checked_for(call, alpha, op.dtype())), input));
}

Value add(Call& call) { return add_scaled(call, false); }

Value sub(Call& call) {
  refuse_bool(call[0]);
  refuse_bool(call[1]);
  return add_scaled(call, true);
}

Value reversed_sub(Call& call) {
  call.swap_arguments(0, 1);
  return sub(call);
}

Scalar reversed_difference(Scalar a, Scalar b, DType dtype) {
  return number_arithmetic<std::minus<>>(b, a, dtype);
}

/// As in PyTorch, a second operand of one element keeps float32's precision beside a half type.
template <Promote Rule, class Operation>
Value scale(Call& call) {
  Pointwise op(call, 2, Rule);
  const bool single = !call[1].is_tensor() || core::numel(call.tensor(1).layout.sizes) == 1;
  const Element input = op.operand(0);
  return op.finish(Operation()(input, single ? op.unrounded(call[1]) : op.operand(1)));
}

/// PyTorch computes `0.1 * x` as `x * 0.1`.
Value mul(Call& call) {
  if (!call[0].is_tensor()) call.swap_arguments(0, 1);
  return scale<Promote::common, std::multiplies<>>(call);
}

Element negate(Element input) { return -input; }
Element reciprocal(Element input) { return input.constant(1) / input; }

Value neg(Call& call) {
  refuse_bool(call[0]);
  return lower_pointwise<Promote::common, negate>(call);
}

}  // namespace

std::vector<Row> arithmetic_rows() {
  return {
      {"add(Operand input, Operand other, *, Number alpha=1)", "input + alpha * other",
       pointwise_forms, add, number_arithmetic<std::plus<>>},
      {"sub|subtract(Operand input, Operand other, *, Number alpha=1)", "input - alpha * other",
       pointwise_forms, sub, number_arithmetic<std::minus<>>},
      {"mul|multiply(Operand input, Operand other)", "input * other", pointwise_forms, mul,
       number_arithmetic<std::multiplies<>>},
      {"div|divide|true_divide(Operand input, Operand other, *, None rounding_mode=None)",
       "input / other; integers give float32", pointwise_forms,
       scale<Promote::to_float, std::divides<>>, divide_numbers},
      {"neg|negative(Operand input)", "-input", pointwise_forms | out_keeps_dtype, neg,
       negate_number},
      // How PyTorch records `1 - x` and `2 / x`.
      {"rsub(Operand input, Operand other, *, Number alpha=1)", "", script_only, reversed_sub,
       reversed_difference},
      {"reciprocal(Tensor input)", "", script_only, lower_pointwise<Promote::to_float, reciprocal>},
  };
}

}  // namespace ridgeline::graph
