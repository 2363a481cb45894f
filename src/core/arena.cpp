#include "core/arena.h"

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/pages.h"
#include "core/sanitizers.h"

namespace ridgeline::core {
namespace {

struct SystemPages : std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* const block = map_pages(bytes, alignment);
    if (block == nullptr) fail<MemoryError>("cannot allocate {} bytes", bytes);
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    munmap(block, bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

/// Blocks up to this size are kept for reuse. Larger ones go back to the system, and so cost two
/// system calls and their page faults.
constexpr std::size_t largest_kept_block = 32 << 10;
/// The pool grows by this many blocks of a size at once.
constexpr std::size_t blocks_per_chunk = 64;

struct Pool {
  /// AddressSanitizer sees a use after free only in malloc's blocks.
  std::pmr::memory_resource& resource() {
    return checks_addresses ? *std::pmr::new_delete_resource() : blocks;
  }

  SystemPages pages;
  std::pmr::unsynchronized_pool_resource blocks{{blocks_per_chunk, largest_kept_block}, &pages};
};

}  // namespace

void* allocate_off_heap(std::size_t bytes) { return Locked<Pool>()->resource().allocate(bytes); }

void free_off_heap(void* block, std::size_t bytes) noexcept {
  Locked<Pool>()->resource().deallocate(block, bytes);
}

void* Arena::Source::do_allocate(std::size_t bytes, std::size_t alignment) {
  ensure(alignment <= alignof(std::max_align_t), "no over-aligned type in an arena");
  void* const block = allocate_off_heap(bytes);
  taken += static_cast<std::int64_t>(bytes);
  return block;
}

void Arena::Source::do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) {
  free_off_heap(block, bytes);
}

}  // namespace ridgeline::core
