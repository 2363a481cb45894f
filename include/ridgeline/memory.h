// Control of the caching allocator that tensors' memory comes from.
#pragma once

#include <cstdint>

namespace ridgeline {

/// Counts cover the CPU's blocks of more than 32 KiB. Each thread also keeps under 1 MiB of smaller
/// ones.
struct MemoryStats {
  std::int64_t allocated_bytes = 0;       ///< held by live tensors
  std::int64_t peak_allocated_bytes = 0;  ///< since the start or `reset_peak_memory`
  std::int64_t cached_bytes = 0;          ///< freed, and kept for reuse
  std::int64_t cache_limit_bytes = 0;
};

MemoryStats memory_stats();
void reset_peak_memory();

/// Bounds `cached_bytes`. The default is an eighth of the memory that the process may use.
void set_memory_cache_limit(std::int64_t bytes);

/// Returns the cached blocks to the system, and those of each GPU to its driver.
void release_memory_cache();

}  // namespace ridgeline
