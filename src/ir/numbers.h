// Plain numbers that change from call to call, and the arithmetic on them that each call repeats.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "ridgeline/argument.h"

namespace ridgeline::ir {

/// A number met while tracing: its value in this call, and where later calls will have theirs.
struct Number {
  static constexpr std::int32_t constant = -1;

  Scalar value;
  std::int32_t slot = constant;
};

/// Pure. It may ignore `b` and `dtype`, and may throw.
using NumberFunction = Scalar (*)(Scalar a, Scalar b, DType dtype);

using NumberSlots = std::pmr::vector<Scalar>;

/// Computes the numbers that a plan's kernels take, and checks those that shaped the plan.
class NumberProgram {
 public:
  /// The slots that the caller fills from the call's generator.
  static constexpr std::int32_t seed_slot = 0;
  static constexpr std::int32_t offset_slot = 1;

  NumberProgram() = default;
  /// A copy in memory from `allocator`.
  NumberProgram(const NumberProgram& other, std::pmr::polymorphic_allocator<> allocator)
      : traced_(other.traced_, allocator),
        arguments_(other.arguments_, allocator),
        steps_(other.steps_, allocator) {}

  Number argument(std::size_t position, Scalar value);
  Number apply(NumberFunction function, Number a, Number b = {}, DType dtype = {});

  /// The number's value. The plan will serve only calls that have the same.
  Scalar pin(Number number);

  /// Gives a constant a slot too.
  std::int32_t slot_of(Number number);

  const NumberSlots& traced_values() const { return traced_; }

  /// Whether `slots` were filled from these very numbers.
  bool is_current(std::span<const Argument> arguments, const NumberSlots& slots) const {
    for (const auto& [position, slot] : arguments_) {
      if (!slots[slot].identical(arguments[position].number())) return false;
    }
    return true;
  }

  /// Updates `slots`, which began as the traced values. False if a pinned number differs or a step
  /// fails; tracing anew then tells why.
  bool run(std::span<const Argument> arguments, NumberSlots& slots) const;

 private:
  struct Binding {
    std::size_t position;
    std::int32_t slot;
  };
  struct Step {
    NumberFunction function;  ///< null for a check that slot `a` has its traced value
    std::int32_t a;
    std::int32_t b = 0;
    std::int32_t result = 0;
    DType dtype = {};
  };

  std::int32_t add_slot(Scalar value);

  NumberSlots traced_ = NumberSlots(2);
  std::pmr::vector<Binding> arguments_;
  std::pmr::vector<Step> steps_;
};

}  // namespace ridgeline::ir
