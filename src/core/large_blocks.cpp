#include "core/large_blocks.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/intrusive/list.hpp>
#include <cstdlib>
#include <new>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/blocks.h"
#include "core/machine.h"
#include "core/pages.h"
#include "ridgeline/memory.h"

namespace ridgeline::core {
namespace {

constexpr int steps_per_doubling = 8;
constexpr int class_count = 64 * steps_per_doubling;
constexpr std::int64_t huge_page = 2 << 20;
/// A cached block also serves this many classes below its own, so up to a third of it may lie idle.
/// With none, sizes that keep changing would leave blocks in every class that they pass through.
constexpr int class_reach = 4;

/// The class of the smallest block that holds `bytes`.
int class_of(std::int64_t bytes) {
  const auto last = static_cast<std::uint64_t>(bytes - 1);
  const int shift = static_cast<int>(std::bit_width(last / steps_per_doubling)) - 1;
  return shift * steps_per_doubling + static_cast<int>((last >> shift) % steps_per_doubling);
}

/// What `LargeBlock::size_code` holds.
struct Classes {
  std::uint16_t wanted : 12;
  std::uint16_t extra : 4;  ///< how many classes larger the block is
};

constexpr std::int64_t class_bytes(int size_class) {
  const std::int64_t steps = steps_per_doubling + size_class % steps_per_doubling + 1;
  return steps << (size_class / steps_per_doubling);
}

void* from_system(std::int64_t bytes) {
  if (bytes < huge_page) return std::aligned_alloc(64, bytes);
  // Only aligned memory gets huge pages.
  void* const block = map_pages(bytes, huge_page);
  if (block != nullptr) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void to_system(void* block, std::int64_t bytes) {
  if (bytes < huge_page) {
    std::free(block);
  } else {
    munmap(block, bytes);
  }
}

namespace intrusive = boost::intrusive;
using Hook = intrusive::list_member_hook<intrusive::link_mode<intrusive::auto_unlink>>;

/// Lives in the first bytes of a cached block, so that freeing allocates nothing.
struct CachedBlock {
  Hook by_class;
  Hook by_age;
  std::int64_t bytes = 0;
};

template <Hook CachedBlock::* Member>
using BlockList = intrusive::list<CachedBlock, intrusive::member_hook<CachedBlock, Hook, Member>,
                                  intrusive::constant_time_size<false>>;

class BlockCache {
 public:
  MemoryStats stats{.cache_limit_bytes = machine().memory_bytes / 8};

  /// The newest block of the class, which is the likeliest to be in the processor's cache.
  void* take(int size_class) {
    auto& blocks = by_class_[size_class];
    return blocks.empty() ? nullptr : unlink(blocks.back());
  }

  /// Frees one block that a new one of this class can stand in for, once that is cached.
  void drop_outgrown(int size_class) {
    if (class_bytes(size_class) > stats.cache_limit_bytes) return;
    for (int smaller = size_class - class_reach; smaller < size_class; ++smaller) {
      if (void* const block = take(smaller)) return to_system(block, class_bytes(smaller));
    }
  }

  void put(void* memory, int size_class) {
    const std::int64_t bytes = class_bytes(size_class);
    if (bytes > stats.cache_limit_bytes) {
      to_system(memory, bytes);
      return;
    }
    shrink_to(stats.cache_limit_bytes - bytes);
    auto* const block = new (memory) CachedBlock{{}, {}, bytes};
    by_class_[size_class].push_back(*block);
    by_age_.push_back(*block);
    stats.cached_bytes += bytes;
  }

  /// Frees the oldest blocks first.
  void shrink_to(std::int64_t limit) {
    while (stats.cached_bytes > limit) {
      const std::int64_t bytes = by_age_.front().bytes;
      to_system(unlink(by_age_.front()), bytes);
    }
  }

 private:
  void* unlink(CachedBlock& block) {
    stats.cached_bytes -= block.bytes;
    block.~CachedBlock();
    return &block;
  }

  std::array<BlockList<&CachedBlock::by_class>, class_count> by_class_;
  BlockList<&CachedBlock::by_age> by_age_;
};

}  // namespace

LargeBlock allocate_large(std::int64_t wanted_bytes) {
  Classes classes{static_cast<std::uint16_t>(class_of(wanted_bytes)), 0};
  const std::int64_t bytes = class_bytes(classes.wanted);
  const Locked<BlockCache> cache;
  MemoryStats& stats = cache->stats;
  void* block = nullptr;
  for (int extra = 0; block == nullptr && extra <= class_reach; ++extra) {
    block = cache->take(classes.wanted + extra);
    if (block != nullptr) classes.extra = extra;
  }
  if (block == nullptr) {
    cache->drop_outgrown(classes.wanted);
    // The system overcommits: it would grant memory that it lacks, and kill us when we touch it.
    cache->shrink_to(std::max<std::int64_t>(
        0, machine().memory_bytes - machine().memory_bytes / 4 - stats.allocated_bytes - bytes));
    block = from_system(bytes);
  }
  if (block == nullptr) {
    cache->shrink_to(0);
    block = from_system(bytes);
  }
  if (block == nullptr) {
    fail<MemoryError>("cannot allocate {} bytes; tensors hold {} already", bytes,
                      stats.allocated_bytes);
  }
  stats.allocated_bytes += bytes;
  stats.peak_allocated_bytes = std::max(stats.peak_allocated_bytes, stats.allocated_bytes);
  return {block, std::bit_cast<std::uint16_t>(classes)};
}

void free_large(LargeBlock block) noexcept {
  const auto classes = std::bit_cast<Classes>(block.size_code);
  const Locked<BlockCache> cache;
  cache->stats.allocated_bytes -= class_bytes(classes.wanted);
  cache->put(block.data, classes.wanted + classes.extra);
}

}  // namespace ridgeline::core

namespace ridgeline {

using Cache = core::Locked<core::BlockCache>;

MemoryStats memory_stats() { return Cache()->stats; }

void reset_peak_memory() {
  const Cache cache;
  cache->stats.peak_allocated_bytes = cache->stats.allocated_bytes;
}

void set_memory_cache_limit(std::int64_t bytes) {
  if (bytes < 0) fail<ValueError>("set_memory_cache_limit: {} bytes is negative", bytes);
  const Cache cache;
  cache->stats.cache_limit_bytes = bytes;
  cache->shrink_to(bytes);
}

void release_memory_cache() {
  Cache()->shrink_to(0);
  cuda::release_pools();
}

}  // namespace ridgeline
