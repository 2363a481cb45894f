// Each thread's free lists of small blocks, which hold tensors' headers and small tensors'
// elements.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

namespace ridgeline::core {

inline constexpr std::array<std::int64_t, 18> small_class_bytes = {
    64,   128,  192,  256,  384,  512,   768,   1024,  1536,
    2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768};

struct SmallBlocks {
  struct FreeList {
    void* head = nullptr;   ///< each free block starts with the address of the next
    std::int64_t room = 0;  ///< how many more it may keep
  };
  std::array<FreeList, small_class_bytes.size()> lists;

  SmallBlocks();
  SmallBlocks(const SmallBlocks&) = delete;
  ~SmallBlocks();
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local SmallBlocks* small_blocks;

/// The class of the smallest block that holds `bytes`, which must not exceed the largest.
std::uint8_t small_class(std::int64_t bytes);

void* allocate_small_slowly(std::uint8_t size_class);

/// Aligned to a cache line. Throws MemoryError.
inline void* allocate_small(std::uint8_t size_class) {
  if (small_blocks != nullptr) [[likely]] {
    SmallBlocks::FreeList& list = small_blocks->lists[size_class];
    if (void* const block = list.head; block != nullptr) [[likely]] {
      list.head = *static_cast<void**>(block);
      ++list.room;
      return block;
    }
  }
  return allocate_small_slowly(size_class);
}

/// Any thread may free any block.
inline void free_small(void* block, std::uint8_t size_class) noexcept {
  if (small_blocks != nullptr) [[likely]] {
    SmallBlocks::FreeList& list = small_blocks->lists[size_class];
    if (list.room > 0) [[likely]] {
      *static_cast<void**>(block) = list.head;
      list.head = block;
      --list.room;
      return;
    }
  }
  std::free(block);
}

}  // namespace ridgeline::core
