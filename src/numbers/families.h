// The parts of `evaluate`, one for each run of `Operation`.
#pragma once

#include "numbers/operations.h"

namespace ridgeline::numbers {

using Result = std::optional<Scalar>;

Result as_torchscript(Operation operation, Scalar a, Scalar b);
Result as_python(Operation operation, Scalar a, Scalar b);

inline bool either_is_real(Scalar a, Scalar b) {
  return a.is_floating_point() || b.is_floating_point();
}

}  // namespace ridgeline::numbers
