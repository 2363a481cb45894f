#include "ir/numbers.h"

namespace ridgeline::ir {

std::int32_t NumberProgram::add_slot(Scalar value) {
  initial_.push_back(value);
  return static_cast<std::int32_t>(initial_.size() - 1);
}

std::int32_t NumberProgram::slot_of(Number number) {
  return number.slot == Number::constant ? add_slot(number.value) : number.slot;
}

Number NumberProgram::argument(std::size_t position, Scalar value) {
  arguments_.push_back({position, add_slot(value)});
  return {value, arguments_.back().slot};
}

std::vector<std::int32_t> NumberProgram::slots_of_argument(std::size_t position) const {
  std::vector<std::int32_t> slots;
  for (const Binding& it : arguments_) {
    if (it.position == position) slots.push_back(it.slot);
  }
  return slots;
}

Number NumberProgram::apply(NumberFunction function, Number a, Number b, DType dtype) {
  const Scalar value = function(a.value, b.value, dtype);
  if (a.slot == Number::constant && b.slot == Number::constant) return {value};
  operations_.emplace_back(Compute{function, slot_of(a), slot_of(b), add_slot(value), dtype});
  return {value, static_cast<std::int32_t>(initial_.size() - 1)};
}

Scalar NumberProgram::pin(Number number) {
  if (number.slot != Number::constant) operations_.emplace_back(Guard{number.slot});
  return number.value;
}

bool NumberProgram::run(std::span<const Argument> arguments, NumberSlots& slots) const {
  for (const auto& [position, slot] : arguments_) slots[slot] = arguments[position].number();
  try {
    for (const auto& operation : operations_) {
      if (const auto* const it = std::get_if<Compute>(&operation)) {
        slots[it->result] = it->function(slots[it->a], slots[it->b], it->dtype);
      } else if (const auto [slot] = std::get<Guard>(operation);
                 !slots[slot].identical(initial_[slot])) {
        return false;
      }
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace ridgeline::ir
