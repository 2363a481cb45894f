#include "ops/constant_divisor.h"

#include "core/promotion.h"

namespace ridgeline::ops {

std::optional<Number> exact_reciprocal(Call& call, const Value& divisor) {
  if (divisor.is_tensor() ||
      !evaluate(Operation::is_power_of_two, divisor.number().value)->to_bool())
    return std::nullopt;
  call.numbers().pin(call.numbers().apply(Operation::is_power_of_two, divisor.number()));
  return call.numbers().apply(Operation::divide, {1}, divisor.number());
}

Element divide_by_number(Call& call, Pointwise& op, Element dividend, Number divisor,
                         Rounding rounding) {
  const DType dtype = op.dtype();
  const DType word = detail::integer_dtype(itemsize(dtype), /*is_signed=*/false);
  const auto derived = [&](Operation operation) {
    return call.numbers().apply(operation, divisor, {}, dtype);
  };
  const auto divide_magnitude = [&](Element size) {
    const auto read = [&](Operation it) { return op.rounded(derived(it)).to(word); };
    const Element n = size.to(word);
    const Element high = n.apply(Primitive::multiply_high, {read(Operation::multiplier)});
    const Element total =
        high + (n - high).apply(Primitive::shift_right, {read(Operation::first_shift)});
    return total.apply(Primitive::shift_right, {read(Operation::second_shift)}).to(dtype);
  };
  if (!core::is_signed(dtype)) return divide_magnitude(dividend);

  const bool by_negative = call.numbers().pin(derived(Operation::is_negative)).to_bool();
  if (rounding == Rounding::towards_zero) {
    const Element quotient = divide_magnitude(abs(dividend));
    return select(by_negative ? dividend > 0 : dividend < 0, -quotient, quotient);
  }
  // For a negative n and a positive d, floor(n / d) = ~(~n / d).
  const Element flips = -(by_negative ? dividend > 0 : dividend < 0).to(dtype);
  return divide_magnitude((by_negative ? -dividend : dividend) ^ flips) ^ flips;
}

}  // namespace ridgeline::ops
