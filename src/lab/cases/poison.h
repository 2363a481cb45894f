// Spoiling memory, so that a result that is not written cannot pass for a right one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// A byte to fill outputs with. Checks use both, since either may happen to be the right answer.
enum class Poison : std::uint8_t {
  nan = 0xFF,    ///< or -1 in an integer
  large = 0x7B,  ///< and finite, in every dtype
};

void poison(const Tensor& tensor, Poison pattern);

/// Whether an element is made of either poison.
bool is_poison(const std::byte* element, std::int64_t width);

/// Inverts every bit, which makes each element of a right answer wrong, NaN too.
void invert(const Tensor& tensor);

/// Whether anyone but the holder of that many `references` could see a write to the tensor: through
/// another tensor, a file or another process. One that is read-only counts too, and so does one
/// from `from_blob` with no `release`, whose memory is only lent.
bool is_seen_by_others(const Tensor& tensor, std::uint32_t references = 1);

/// Whether Ridgeline allocated the tensor's memory, as it did not for `from_blob` or DLPack.
bool has_our_memory(const Tensor& tensor);

}  // namespace ridgeline::lab
