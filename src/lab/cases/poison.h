// Spoiling memory, so that a result that is not written cannot pass for a right one.
#pragma once

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// Floating-point elements become NaN. Integers have no such value, so they become the complement
/// of what they hold: after a right answer, every element is then wrong. A read-only tensor is left
/// alone.
void poison(const Tensor& tensor);

/// Whether anyone but the holder of that many `references` could see a write to the tensor: through
/// another tensor, a file or another process. One that is read-only counts too, and so does one
/// from `from_blob` with no `release`, whose memory is only lent.
bool is_seen_by_others(const Tensor& tensor, std::uint32_t references = 1);

/// Whether Ridgeline allocated the tensor's memory, as it did not for `from_blob` or DLPack.
bool has_our_memory(const Tensor& tensor);

}  // namespace ridgeline::lab
