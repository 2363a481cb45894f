// The operators that choose among elements or bound them.

#include "core/promotion.h"
#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

template <Primitive Which>
Element skipping_nan(Element a, Element b) {
  return select(is_nan(a), b, select(is_nan(b), a, a.apply(Which, {b})));
}

/// A number that promotes as the item of `value` would, if that is a 0-dim tensor.
Value promoting_as_number(const Value& value) {
  if (!value.is_tensor() || value.tensor().layout.rank() > 0) return value;
  const Scalar::Kind kind = core::kind_of(value.tensor().dtype);
  if (kind == Scalar::Kind::boolean) return Number{false};
  return kind == Scalar::Kind::integer ? Number{0} : Number{0.0};
}

Value clamp(Call& call) {
  if (!call.has("min") && !call.has("max")) fail<ValueError>("min and max are both None");
  // PyTorch's bounds are two tensors or two numbers, so beside a number a 0-dim tensor is one too.
  std::vector<Value> operands(call.operands().begin(), call.operands().end());
  const std::span bounds = std::span(operands).subspan(1);
  const bool are_numbers =
      std::ranges::any_of(bounds, [](const Value& it) { return it.kind() & kinds::number; });
  if (are_numbers) std::ranges::transform(bounds, bounds.begin(), promoting_as_number);
  const DType dtype = promote_operands(call, operands, common);
  const auto bound = [&](std::string_view name) {
    if (!call.has(name)) return Value();
    return are_numbers ? as_item_of(call, call[name], dtype) : call[name];
  };
  const Value low = bound("min");
  const Value high = bound("max");
  Pointwise op(call, common, operands);
  Element x = op.operand("input");
  if (!low.is_none()) x = maximum(x, op.fitting(low));
  if (!high.is_none()) x = minimum(x, op.fitting(high));
  return op.finish(x);
}

void check_mask(const TensorValue& mask, std::string_view name) {
  if (mask.dtype != DType::bool_) {
    fail<TypeError>("{} must be bool, but is {}", name, ridgeline::name(mask.dtype));
  }
}

Value where(Call& call) {
  // PyTorch still takes uint8 here, though in no other mask.
  if (call.tensor("condition").dtype != DType::uint8) {
    check_mask(call.tensor("condition"), "condition");
  }
  Pointwise op(call, common, call.operands(), 1);
  const Element condition = op.condition("condition");
  const Element chosen = op.rounded(element_value(call, "input", op.dtype()));
  return op.finish(select(condition, chosen, op.rounded(element_value(call, "other", op.dtype()))));
}

Value masked_fill(Call& call) {
  const TensorValue& input = call.tensor("input");
  check_mask(call.tensor("mask"), "mask");
  const Value value = as_item_of(call, fill_value(call, "value", input.dtype), input.dtype);
  const Dims sizes = broadcast_sizes(input.layout.sizes, call.tensor("mask").layout.sizes);
  TensorValue result = call.allocate(core::contiguous_layout(sizes), input.dtype);
  StatementBuilder statement = call.loop(sizes);
  const DType wide = core::compute_dtype(input.dtype);
  const Element masked = statement.read(call["mask"], DType::bool_);
  const Element filler = statement.read(value, input.dtype).to(wide);
  statement.write(result, select(masked, filler, statement.read(input, wide)));
  return result;
}

template <bool Lower>
Value triangle(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Dims& sizes = input.layout.sizes;
  if (sizes.size() < 2)
    fail<ValueError>("needs 2 dimensions or more, but the shape is {}", to_string(sizes));
  Dims column_less_row(sizes.size() - 2, 0);
  column_less_row.insert(column_less_row.end(), {-1, 1});
  TensorValue result = call.allocate(core::contiguous_layout(sizes), input.dtype);
  StatementBuilder statement = call.loop(sizes);
  const Element above = statement.position(column_less_row);
  const Element diagonal = statement.read(call["diagonal"], DType::int64);
  const Element x = statement.read(input, core::compute_dtype(input.dtype));
  statement.write(result, select(Lower ? above <= diagonal : above >= diagonal, x, 0));
  return result;
}

Value nan_to_num(Call& call) {
  Pointwise op(call, common);
  const Element x = op.operand("input");
  if (!x.is_real()) return op.finish(x);
  const auto stand_in = [&](std::string_view name, double usual) {
    return call[name].is_none() ? x.constant(usual) : op.rounded(call[name]);
  };
  const double largest = core::largest(op.dtype());
  Element result = select(is_nan(x), stand_in("nan", 0), x);
  result = select(equal(x, infinity), stand_in("posinf", largest), result);
  return op.finish(select(equal(x, -infinity), stand_in("neginf", -largest), result));
}

}  // namespace

extern const Definitions selection_operators = {
    {"minimum(Tensor input, Tensor other)", "the lesser, or NaN if either is",
     is_pointwise | has_out, primitive<common, Primitive::minimum>},
    {"maximum(Tensor input, Tensor other)", "the greater, or NaN if either is",
     is_pointwise | has_out, primitive<common, Primitive::maximum>},
    {"prim::min(Operand input, Operand other)", "", is_internal,
     primitive<common, Primitive::minimum>, Operation::minimum},
    {"prim::max(Operand input, Operand other)", "", is_internal,
     primitive<common, Primitive::maximum>, Operation::maximum},
    {"fmin(Tensor input, Tensor other)", "the lesser, or the one that is not NaN",
     is_pointwise | has_out, pointwise<common, skipping_nan<Primitive::minimum>>},
    {"fmax(Tensor input, Tensor other)", "the greater, or the one that is not NaN",
     is_pointwise | has_out, pointwise<common, skipping_nan<Primitive::maximum>>},
    {"clamp|clip(Tensor input, Operand? min=None, Operand? max=None)",
     "input, kept within the bounds given", pointwise_forms, clamp},
    {"clamp_min(Tensor input, Operand min)", "input, kept at min or above", pointwise_forms, clamp},
    {"clamp_max(Tensor input, Operand max)", "input, kept at max or below", pointwise_forms, clamp},
    {"where(Tensor condition, Operand input, Operand other)",
     "input where condition holds, and other elsewhere", has_out | out_keeps_dtype, where},
    {"masked_fill(Tensor input, Tensor mask, Operand value)", "input, with value where mask holds",
     has_in_place, masked_fill},
    {"tril(Tensor input, Int diagonal=0)", "each matrix, with zeros above a diagonal", has_in_place,
     triangle<true>},
    {"triu(Tensor input, Int diagonal=0)", "each matrix, with zeros below a diagonal", has_in_place,
     triangle<false>},
    {"nan_to_num(Tensor input, Number? nan=None, Number? posinf=None, Number? neginf=None)",
     "input with NaN and the infinities replaced, by default with 0 and the dtype's ends",
     exact_forms, nan_to_num},
};

}  // namespace ridgeline::ops
