// Which accesses, and which of a call's tensors, may share memory.
#pragma once

#include <span>
#include <vector>

#include "ir/program.h"

namespace ridgeline::passes {

/// The bytes from the lowest that an access touches to the highest, from the buffer's first
/// element.
core::Extent byte_extent(Ints sizes, const ir::Access& access);

/// False only if the two certainly touch no common byte. Both domains must be non-empty.
bool may_overlap(Ints sizes_a, const ir::Access& a, Ints sizes_b, const ir::Access& b);

/// How the memory of two of the caller's tensors lay when a plan was made.
struct AliasGuard {
  std::int32_t first;
  std::int32_t second;
  core::Extent overlapping;  ///< the distances at which they would overlap
  std::int64_t distance;     ///< in bytes, from `first` to `second`

  bool overlaps_at(std::int64_t at) const {
    return at >= overlapping.begin && at < overlapping.end;
  }
  /// Whether the plan also serves a call in which they are `actual` bytes apart.
  bool holds(std::int64_t actual) const {
    return overlaps_at(distance) ? actual == distance : !overlaps_at(actual);
  }
};

/// Finds the caller's tensors that overlap one that is written, and rewrites the statements to
/// reach them all through one buffer. `addresses` has an entry for each buffer.
std::vector<AliasGuard> merge_aliases(ir::Trace& trace, std::span<const std::uintptr_t> addresses);

}  // namespace ridgeline::passes
