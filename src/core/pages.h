// Memory straight from the system.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "core/layout.h"

namespace ridgeline::core {

/// Null if the system refuses. `alignment` is a power of two. `munmap` frees the block.
inline void* map_pages(std::int64_t bytes, std::int64_t alignment) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  // The system aligns only to a page, so map more than is needed and trim both ends.
  const std::int64_t spare = std::max(alignment, page) - page;
  void* const mapping =
      mmap(nullptr, bytes + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::int64_t lead = -reinterpret_cast<std::uintptr_t>(mapping) % alignment;
  char* const block = static_cast<char*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  if (lead != spare) munmap(block + round_up(bytes, page), spare - lead);
  return block;
}

}  // namespace ridgeline::core
