// The process-wide cache of large blocks. Reuse matters because a fresh page costs a fault and a
// clearing, which take longer than writing it.
#pragma once

#include <cstdint>

namespace ridgeline::core {

struct LargeBlock {
  void* data;
  std::uint16_t size_code;  ///< the size that was asked for, and the block's own
};

/// Aligned to a cache line at least. Throws MemoryError.
LargeBlock allocate_large(std::int64_t bytes);

void free_large(LargeBlock block) noexcept;

}  // namespace ridgeline::core
