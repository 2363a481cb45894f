#include "core/small_blocks.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "core/per_thread.h"
#include "core/sanitizers.h"
#include "core/tensor_impl.h"
#include "ridgeline/memory.h"

namespace ridgeline::core {

[[gnu::tls_model("initial-exec")]] constinit thread_local SmallBlocks* small_blocks = nullptr;

SmallBlocks::SmallBlocks() {
  if (checks_addresses) return;  // A kept block would hide a use after free.
  constexpr std::int64_t bytes_per_class = 64 << 10;
  // A call takes a header for each array that it borrows, and an optimiser's step borrows
  // thousands.
  constexpr std::int64_t usual_ranks = 9;
  constexpr std::int64_t header_bytes =
      sizeof(detail::TensorImpl) + 2 * usual_ranks * sizeof(std::int64_t);
  constexpr std::int64_t most_headers = 4096;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const std::int64_t bytes = small_class_bytes[i];
    lists[i].room =
        bytes <= header_bytes ? most_headers : std::min<std::int64_t>(64, bytes_per_class / bytes);
  }
}

SmallBlocks::~SmallBlocks() {
  for (FreeList& list : lists) {
    while (list.head != nullptr) {
      std::free(std::exchange(list.head, *static_cast<void**>(list.head)));
    }
  }
}

std::uint8_t small_class(std::int64_t bytes) {
  return std::ranges::lower_bound(small_class_bytes, bytes) - small_class_bytes.begin();
}

void* allocate_small_slowly(std::uint8_t size_class) {
  if (small_blocks == nullptr) create_for_thread(small_blocks);
  const std::int64_t bytes = small_class_bytes[size_class];
  void* block = std::aligned_alloc(64, bytes);
  if (block == nullptr) {
    release_memory_cache();
    block = std::aligned_alloc(64, bytes);
  }
  if (block == nullptr) fail<MemoryError>("cannot allocate {} bytes", bytes);
  return block;
}

}  // namespace ridgeline::core
