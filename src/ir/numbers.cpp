#include "ir/numbers.h"

#include "core/fail.h"

namespace ridgeline::ir {
namespace {

[[noreturn]] void raise_undefined(Operation operation) {
  using enum Operation;
  if (operation >= bit_and && operation <= shift_right)
    fail<TypeError>("needs ints, but was given a float");
  if (operation >= python_add && operation <= python_shift_right)
    fail<ValueError>("these numbers need Python's own arithmetic");
  ensure(operation <= nonzero, "lowering to have checked a number");
  fail<RuntimeError>("integer division by zero");
}

}  // namespace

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

Number NumberProgram::apply(Operation operation, Number a, Number b, DType dtype) {
  const std::optional<Scalar> value = evaluate(operation, a.value, b.value, dtype);
  if (!value) raise_undefined(operation);
  if (a.slot == Number::constant && b.slot == Number::constant) {
    if (log_ != nullptr) log_->push_back({operation, a.value, b.value, *value});
    return {*value};
  }
  steps_.push_back({slot_of(a), slot_of(b), add_slot(*value), operation, dtype});
  return {*value, steps_.back().result};
}

Scalar NumberProgram::pin(Number number) {
  if (number.slot != Number::constant)
    steps_.push_back({number.slot, add_slot(number.value), numbers::Step::guard});
  return number.value;
}

bool NumberProgram::run(std::span<const Argument> arguments, NumberSlots& slots) const {
  for (const auto& [position, slot] : arguments_) slots[slot] = arguments[position].number();
  return numbers::run(steps_, slots.data());
}

}  // namespace ridgeline::ir
