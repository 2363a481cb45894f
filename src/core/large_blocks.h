// The process-wide cache of large blocks. Reuse matters because a fresh page costs a fault and a
// clearing, which take longer than writing it.
#pragma once

#include <cstdint>

namespace ridgeline::core {

/// The class of the smallest block that holds `bytes`. There are eight classes to a doubling.
std::uint16_t large_class(std::int64_t bytes);

/// Aligned to a cache line at least. Throws MemoryError.
void* allocate_large(std::uint16_t size_class);

void free_large(void* block, std::uint16_t size_class) noexcept;

}  // namespace ridgeline::core
