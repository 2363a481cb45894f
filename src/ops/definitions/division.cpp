// Quotients and remainders.

#include "ops/constant_divisor.h"
#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

Element fmod(Element a, Element b) {
  return b.is_real() ? a.apply(Primitive::fmod, {b}) : a - a / b.nonzero() * b;
}

/// Whether truncating gave a quotient above the floor.
Element rounded_up(Element rest, Element b) { return (!equal(rest, 0)) & ((rest < 0) ^ (b < 0)); }

Element remainder(Element a, Element b) {
  const Element rest = fmod(a, b);
  return select(rounded_up(rest, b), rest + b, rest);
}

/// Python's rule for floats: it goes by the exact remainder, so 1.0 // 0.1 is 9.
Element floor_quotient(Element a, Element b) {
  if (!b.is_real()) {
    const Element quotient = a / b.nonzero();
    return quotient - rounded_up(a - quotient * b, b).to(a.dtype());
  }
  const Element rest = fmod(a, b);
  const Element nearly = (a - rest) / b - rounded_up(rest, b).to(a.dtype());
  const Element below = nearly.apply(Primitive::floor);
  const Element whole = select(nearly - below > 0.5, below + 1, below);
  const Element plain = a / b;
  const Element zero = apply(Primitive::copysign, 0, plain);
  return select(equal(b, 0), plain, select(equal(nearly, 0), zero, whole));
}

Element truncated_quotient(Element a, Element b) {
  return b.is_real() ? (a / b).apply(Primitive::trunc) : a / b.nonzero();
}

/// PyTorch rounds the quotient of two tensors to their half type before it truncates.
bool truncates_rounded_quotient(Call& call) {
  return call["other"].is_tensor() && core::numel(call.tensor("other").layout.sizes) != 1 &&
         is_floating_point(promote_operands(call, call.operands(), no_bool));
}

enum class Wanted : std::uint8_t { quotient, rest };

/// An integer divisor that is a plain number is checked before anything is written.
template <Element (*Function)(Element, Element), Wanted Result, Rounding Way>
Value divide_whole(Call& call) {
  Pointwise op(call, no_bool);
  const Element dividend = op.operand("input");
  if (call["other"].is_tensor() || dividend.is_real()) {
    // A quotient's divisor keeps its precision.
    return op.finish(
        Function(dividend, Result == Wanted::quotient ? op.second_factor() : op.operand("other")));
  }
  const Number divisor =
      call.numbers().apply(Operation::nonzero, call.number("other"), {}, op.dtype());
  const Element quotient = divide_by_number(call, op, dividend, divisor, Way);
  return op.finish(Result == Wanted::quotient ? quotient
                                              : dividend - quotient * op.operand("other"));
}

constexpr auto floor_divide = divide_whole<floor_quotient, Wanted::quotient, Rounding::down>;

Value div(Call& call) {
  if (call["rounding_mode"].is_none()) {
    Pointwise op(call, to_float);
    const Element dividend = op.operand("input");
    const std::optional<Number> reciprocal = exact_reciprocal(call, call["other"]);
    return op.finish(reciprocal ? dividend * op.unrounded(*reciprocal)
                                : dividend / op.second_factor());
  }
  const bool floors = call.choice("rounding_mode", {"trunc", "floor"}) == 1;
  // A traced size stays one, so that a view can take it.
  const std::optional<Number> a = known_number(call.program(), call["input"]);
  const std::optional<Number> b = known_number(call.program(), call["other"]);
  if (a && b && Value(*a).kind() == kinds::integer && Value(*b).kind() == kinds::integer) {
    const Operation divide = floors ? Operation::floor_divide : Operation::truncated_divide;
    return call.number_to_tensor(call.numbers().apply(divide, *a, *b), DType::int64);
  }
  if (!floors && truncates_rounded_quotient(call)) {
    return call.invoke("trunc", {call.invoke("div", {call["input"], call["other"]})});
  }
  return floors ? floor_divide(call)
                : divide_whole<truncated_quotient, Wanted::quotient, Rounding::towards_zero>(call);
}

}  // namespace

extern const Definitions division_operators = {
    {"div|divide|true_divide(Operand input, Operand other, *, Text? rounding_mode=None)",
     "input / other; integers give float32 unless it is rounded by 'trunc' or 'floor'",
     pointwise_forms, div, Operation::divide},
    {"floor_divide|aten::floordiv(Operand input, Operand other)", "input // other", pointwise_forms,
     floor_divide, Operation::floor_divide},
    {"remainder(Operand input, Operand other)", "input % other, with the sign of other",
     pointwise_forms, divide_whole<remainder, Wanted::rest, Rounding::down>, Operation::remainder},
    {"fmod(Tensor input, Operand other)", "the remainder with the sign of input", pointwise_forms,
     divide_whole<fmod, Wanted::rest, Rounding::towards_zero>},
    {"reciprocal(Tensor input)", "1 / input", pointwise_forms,
     pointwise<to_float, [](Element x) { return 1 / x; }>},
};

}  // namespace ridgeline::ops
