// Prefetching for tiles whose order no hardware prefetcher can follow.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/cpu/plan/code_spec.h"

namespace ridgeline::cpu {

/// The cache lines of the next tile. The code that works on this tile prefetches them a few at a
/// time, since a core that has too many misses under way stops to wait for them.
class PrefetchQueue {
 public:
  /// The most that `add` lists for one row. For `add_ends`, give a row of no bytes.
  static constexpr std::int64_t most_lines(std::int64_t row_bytes) {
    return row_bytes / cache_line_bytes + 2;
  }
  /// The room that a list of so many lines needs.
  static constexpr std::int64_t bytes_for(std::int64_t lines) {
    return (lines + PrefetchCursor::most_at_once) * std::int64_t{sizeof(std::uintptr_t)};
  }

  explicit PrefetchQueue(std::uintptr_t* room) : first_(room), end_(room) {}

  void clear() { end_ = first_; }

  /// Rows of neighbouring bytes.
  struct Rows {
    std::uintptr_t first;
    std::int64_t count;
    std::int64_t stride;
    std::int64_t bytes;
  };

  /// Adds every line that the rows touch.
  void add(Rows rows) {
    std::uintptr_t* next = end_;
    for (std::uintptr_t row = rows.first; rows.count-- > 0; row += rows.stride) {
      for (std::uintptr_t at = row & -line; at < row + rows.bytes; at += line) *next++ = at;
    }
    end_ = next;
  }

  /// Adds the lines that they fill only in part.
  void add_ends(Rows rows) {
    std::uintptr_t* next = end_;
    for (std::uintptr_t row = rows.first; rows.count-- > 0; row += rows.stride) {
      for (const std::uintptr_t end : {row, row + rows.bytes}) {
        *next = end;
        next += end % line != 0 ? 1 : 0;
      }
    }
    end_ = next;
  }

  /// Ends the list. The result goes to compiled code, after the addresses of its operands.
  std::uintptr_t start(std::uintptr_t to_next_tile) {
    // The code may read a little past the end, and a wild address would cost it a page walk.
    std::fill_n(end_, PrefetchCursor::most_at_once, reinterpret_cast<std::uintptr_t>(first_));
    cursor_ = {first_, end_, to_next_tile};
    return reinterpret_cast<std::uintptr_t>(&cursor_);
  }

  /// Prefetches the lines that the code has left.
  void finish() {
    for (; cursor_.next < cursor_.end; ++cursor_.next)
      __builtin_prefetch(std::bit_cast<const void*>(*cursor_.next), /*rw=*/0, /*locality=*/2);
  }

 private:
  static constexpr std::uintptr_t line = cache_line_bytes;

  std::uintptr_t* first_;
  std::uintptr_t* end_;
  PrefetchCursor cursor_;
};

}  // namespace ridgeline::cpu
