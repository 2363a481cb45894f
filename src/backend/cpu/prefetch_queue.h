// Prefetching for tiles whose order no hardware prefetcher can follow.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "backend/cpu/plan/code_spec.h"

namespace ridgeline::cpu {

/// The cache lines of the next tile. The code that works on this tile prefetches them a few at a
/// time, since a core that has too many misses under way stops to wait for them.
class PrefetchQueue {
 public:
  void clear() { size_ = 0; }

  /// Rows of neighbouring bytes.
  struct Rows {
    std::uintptr_t first;
    std::int64_t count;
    std::int64_t stride;
    std::int64_t bytes;
  };

  /// Adds every line that the rows touch.
  void add(Rows rows) {
    std::uintptr_t* next = make_room(rows.count * (rows.bytes / line + 2));
    for (std::uintptr_t row = rows.first; rows.count-- > 0; row += rows.stride) {
      for (std::uintptr_t at = row & -line; at < row + rows.bytes; at += line) *next++ = at;
    }
    size_ = next - lines_.data();
  }

  /// Adds the lines that they fill only in part.
  void add_ends(Rows rows) {
    std::uintptr_t* next = make_room(2 * rows.count);
    for (std::uintptr_t row = rows.first; rows.count-- > 0; row += rows.stride) {
      for (const std::uintptr_t end : {row, row + rows.bytes}) {
        *next = end;
        next += end % line != 0 ? 1 : 0;
      }
    }
    size_ = next - lines_.data();
  }

  /// Ends the list. The result goes to compiled code, after the addresses of its operands.
  std::uintptr_t start(std::uintptr_t to_next_tile) {
    make_room(0);
    cursor_ = {lines_.data(), lines_.data() + size_, to_next_tile};
    return reinterpret_cast<std::uintptr_t>(&cursor_);
  }

  /// Prefetches the lines that the code has left.
  void finish() {
    for (; cursor_.next < cursor_.end; ++cursor_.next)
      __builtin_prefetch(std::bit_cast<const void*>(*cursor_.next), /*rw=*/0, /*locality=*/2);
  }

 private:
  static constexpr std::uintptr_t line = cache_line_bytes;

  std::uintptr_t* make_room(std::size_t count) {
    const std::size_t wanted = size_ + count + PrefetchCursor::most_at_once;
    if (wanted > lines_.size()) lines_.resize(2 * wanted);
    return &lines_[size_];
  }

  std::vector<std::uintptr_t> lines_;
  std::size_t size_ = 0;
  PrefetchCursor cursor_;
};

}  // namespace ridgeline::cpu
