// Spoiling memory, so that a result that is not written cannot pass for a right one.
#pragma once

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// Floating-point elements become NaN. Integers have no such value, so they become the complement
/// of what they hold: after a right answer, every element is then wrong. A read-only tensor is left
/// alone.
void poison(const Tensor& tensor);

/// Whether anyone but the holder of this one reference could see a write to the tensor: through
/// another tensor, a file or another process. One that is read-only counts too.
bool is_seen_by_others(const Tensor& tensor);

}  // namespace ridgeline::lab
