// Visiting the elements of strided layouts in row-major order, one at a time.
#pragma once

#include <span>

#include "core/layout.h"

namespace ridgeline::core {

/// Calls `visit(offsets)` for the row-major indices [begin, end) of `sizes`, where `offsets[k]` is
/// the element's offset under `strides[k]`.
template <class Visit>
void walk(Ints sizes, std::span<const Ints> strides, std::int64_t begin, std::int64_t end,
          const Visit& visit) {
  if (begin >= end) return;
  Dims index(sizes.size(), 0);
  Dims offsets(strides.size(), 0);
  const auto move = [&](std::size_t d, std::int64_t distance) {
    index[d] += distance;
    for (std::size_t k = 0; k < strides.size(); ++k) offsets[k] += distance * strides[k][d];
  };
  std::int64_t rest = begin;
  for (std::size_t d = sizes.size(); d-- > 0; rest /= sizes[d]) move(d, rest % sizes[d]);

  for (std::int64_t position = begin; position < end; ++position) {
    visit(Ints(offsets));
    for (std::size_t d = sizes.size(); d-- > 0;) {
      const bool carries = index[d] + 1 == sizes[d];
      move(d, carries ? -index[d] : 1);
      if (!carries) break;
    }
  }
}

}  // namespace ridgeline::core
