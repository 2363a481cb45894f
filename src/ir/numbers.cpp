#include "ir/numbers.h"

namespace ridgeline::ir {

std::int32_t NumberProgram::add_slot(Scalar value) {
  traced_.push_back(value);
  return static_cast<std::int32_t>(traced_.size() - 1);
}

std::int32_t NumberProgram::slot_of(Number number) {
  return number.slot == Number::constant ? add_slot(number.value) : number.slot;
}

Number NumberProgram::argument(std::size_t position, Scalar value) {
  arguments_.push_back({position, add_slot(value)});
  return {value, arguments_.back().slot};
}

Number NumberProgram::apply(NumberFunction function, Number a, Number b, DType dtype) {
  const Scalar value = function(a.value, b.value, dtype);
  if (a.slot == Number::constant && b.slot == Number::constant) return {value};
  steps_.push_back({function, slot_of(a), slot_of(b), add_slot(value), dtype});
  return {value, steps_.back().result};
}

Scalar NumberProgram::pin(Number number) {
  if (number.slot != Number::constant) steps_.push_back({nullptr, number.slot});
  return number.value;
}

bool NumberProgram::run(std::span<const Argument> arguments, NumberSlots& slots) const {
  for (const auto& [position, slot] : arguments_) slots[slot] = arguments[position].number();
  try {
    for (const Step& step : steps_) {
      if (step.function != nullptr) {
        slots[step.result] = step.function(slots[step.a], slots[step.b], step.dtype);
      } else if (!slots[step.a].identical(traced_[step.a])) {
        return false;
      }
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace ridgeline::ir
