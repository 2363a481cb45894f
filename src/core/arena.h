// Memory for small things that live long, kept out of malloc's heap.
//
// A program whose shapes keep growing frees a large result and asks malloc for a slightly larger
// one. A small block that stays behind in the hole keeps it from joining its neighbours, so the
// hole never fits again. With a new plan at each step, the heap would grow by a result each time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>

namespace ridgeline::core {

using ArenaAllocator = std::pmr::polymorphic_allocator<>;

/// From a pool that all threads share, under a `Locked`. Throws MemoryError.
void* allocate_off_heap(std::size_t bytes);
void free_off_heap(void* block, std::size_t bytes) noexcept;

/// Frees nothing until it is destroyed, so reserve a container's room before filling it.
class Arena {
 public:
  ArenaAllocator allocator() { return &blocks_; }
  /// What it has taken from the pool.
  std::int64_t bytes() const { return source_.taken; }

 private:
  struct Source : std::pmr::memory_resource {
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }

    std::int64_t taken = 0;
  };
  /// With its header, it makes a block of 2 KiB, which holds the plan of most single operators.
  static constexpr std::size_t first_block_bytes = 2048 - 64;

  Source source_;
  std::pmr::monotonic_buffer_resource blocks_{first_block_bytes, &source_};
};

}  // namespace ridgeline::core
