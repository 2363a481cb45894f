// The steps by which a call gets the numbers that its loops take, from those that it was given.
#pragma once

#include <span>

#include "numbers/operations.h"

namespace ridgeline::numbers {

/// Its fields are positions among a call's slots. It has no padding, so it can be stored as it is.
struct Step {
  /// As `result`, it makes the step a guard, which fails unless `a` and `b` are identical.
  static constexpr std::int32_t guard = -1;

  std::int32_t a;
  std::int32_t b;
  std::int32_t result;
  Operation operation{};
  DType dtype{};
  std::uint16_t unused = 0;

  bool operator==(const Step&) const = default;
};

/// False if a guard fails, or an operation has no result.
inline bool run(std::span<const Step> steps, Scalar* slots) {
  for (const Step& step : steps) {
    if (step.result == Step::guard) {
      if (!slots[step.a].identical(slots[step.b])) return false;
      continue;
    }
    const std::optional<Scalar> result =
        evaluate(step.operation, slots[step.a], slots[step.b], step.dtype);
    if (!result) return false;
    slots[step.result] = *result;
  }
  return true;
}

}  // namespace ridgeline::numbers
