// Plain numbers that change from call to call, and the arithmetic on them that each call repeats.
#pragma once

#include <cstdint>
#include <memory_resource>

#include <span>
#include <vector>

#include "numbers/steps.h"
#include "ridgeline/argument.h"

namespace ridgeline::ir {

/// A number as lowering sees it: its value in this call, and the slot where later calls have
/// theirs.
struct Number {
  static constexpr std::int32_t constant = -1;

  Scalar value;
  std::int32_t slot = constant;
};

using numbers::Operation;

using NumberSlots = std::pmr::vector<Scalar>;

/// An operation on constants, which was done at once.
struct Folded {
  Operation operation;
  Scalar a;
  Scalar b;
  Scalar result;
};

/// Computes the numbers that a plan's loops take, and guards those that shaped the plan.
class NumberProgram {
 public:
  /// The slots that the caller fills from the call's generator.
  static constexpr std::int32_t seed_slot = 0;
  static constexpr std::int32_t offset_slot = 1;

  NumberProgram() = default;
  /// A copy in memory from `allocator`.
  NumberProgram(const NumberProgram& other, std::pmr::polymorphic_allocator<> allocator)
      : initial_(other.initial_, allocator),
        arguments_(other.arguments_, allocator),
        steps_(other.steps_, allocator) {}

  Number argument(std::size_t position, Scalar value);
  /// The plan will serve only calls in which the operation has a result. Throws if it has none in
  /// this one, so a caller that can say more about the cause checks first.
  Number apply(Operation operation, Number a, Number b = {}, DType dtype = {});

  /// The number's value. The plan will serve only calls that have the same.
  Scalar pin(Number number);

  /// Whether a comparison holds. The plan will serve only calls that have the same answer.
  bool holds(Operation comparison, Number a, Number b) {
    return pin(apply(comparison, a, b)).to_bool();
  }

  /// Gives a constant a slot too.
  std::int32_t slot_of(Number number);

  /// The slots that take the argument at `position`.
  std::vector<std::int32_t> slots_of_argument(std::size_t position) const;

  /// The slots as they were in the call that was lowered.
  const NumberSlots& initial_values() const { return initial_; }

  std::span<const numbers::Step> steps() const { return steps_; }

  /// From now on, adds each operation that is folded to `log`, unless that is null. Sizes are
  /// constants, so this shows what a graph does with them.
  void log_folding(std::vector<Folded>* log) { log_ = log; }

  /// Whether `slots` were filled from these very numbers.
  bool is_current(std::span<const Argument> arguments, const NumberSlots& slots) const {
    for (const auto& [position, slot] : arguments_) {
      if (!slots[slot].identical(arguments[position].number())) return false;
    }
    return true;
  }

  /// Updates `slots`, which began as the initial values. False if a guard or an operation fails;
  /// lowering again then gives a new plan or the error.
  bool run(std::span<const Argument> arguments, NumberSlots& slots) const;

 private:
  struct Binding {
    std::size_t position;
    std::int32_t slot;
  };

  std::int32_t add_slot(Scalar value);

  NumberSlots initial_ = NumberSlots(2);
  std::pmr::vector<Binding> arguments_;
  std::pmr::vector<numbers::Step> steps_;
  std::vector<Folded>* log_ = nullptr;
};

}  // namespace ridgeline::ir
