// Spoiling memory, so that a result that is not written cannot pass for a right one.
#pragma once

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// Floating-point elements become NaN. Integers have no such value, so they become the complement
/// of what they hold: after a right answer, every element is then wrong. A read-only tensor is left
/// alone.
void poison(const Tensor& tensor);

/// Whether a write to the tensor would reach a file or another process.
bool is_in_shared_mapping(const Tensor& tensor);

}  // namespace ridgeline::lab
