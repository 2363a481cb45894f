// The arithmetic of Python's slices.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ridgeline::core {

/// What an omitted start of a slice means. Its omitted end is the start of the other direction.
constexpr std::int64_t open_start(bool forward) { return forward ? INT64_MIN : INT64_MAX; }

/// A slice's start or end, counted from the front and clamped as Python does.
constexpr std::int64_t slice_bound(std::int64_t index, std::int64_t size, bool forward) {
  const std::int64_t lowest = forward ? 0 : -1;
  return std::clamp(index < 0 ? index + size : index, lowest, lowest + size);
}

/// The number of indices in a slice whose bounds are `distance` apart.
constexpr std::int64_t slice_length(std::int64_t distance, std::int64_t step) {
  const bool any = step > 0 ? distance > 0 : distance < 0;
  return any ? (distance - (step > 0 ? 1 : -1)) / step + 1 : 0;
}

}  // namespace ridgeline::core
