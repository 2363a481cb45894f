// Makes it true that different buffers share no memory, which all later passes assume.
//
//   x[1:] += y, where y is x[:-1]      before: store x+4 <- load x+4, load y
//                                      after:  store x+4 <- load x+4, load x
#pragma once

#include <functional>
#include <vector>

#include "ir/program.h"

namespace ridgeline::passes {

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
/// reach them all through one buffer. `address_of` says where an external buffer starts. The
/// program then serves only calls for which the guards hold.
std::vector<AliasGuard> merge_aliases(ir::Program& program,
                                      const std::function<const void*(ir::Origin)>& address_of);

}  // namespace ridgeline::passes
