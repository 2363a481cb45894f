// Sizes and strides, apart from any memory.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <string_view>

#include "ridgeline/shape.h"

namespace ridgeline::core {

/// Planning copies hundreds of these, so a short one is copied inline. Boost would make three
/// calls.
struct Dims : boost::container::small_vector<std::int64_t, 6> {
  using small_vector::small_vector;

  Dims(const Dims& other) : small_vector() {  // NOLINT(bugprone-copy-constructor-init)
    for (const std::int64_t value : other) emplace_back(value);
  }
  Dims(Dims&& other) noexcept : small_vector() {
    if (other.size() > static_capacity) {
      *this = std::move(other);
    } else {
      for (const std::int64_t value : other) emplace_back(value);
    }
  }
  Dims& operator=(const Dims&) = default;
  Dims& operator=(Dims&&) = default;
};

inline Dims to_dims(Ints values) { return {values.begin(), values.end()}; }

/// Element (i, j, ...) is `offset + i * strides[0] + j * strides[1] + ...` elements from the base.
struct Layout {
  Dims sizes;
  Dims strides;
  std::int64_t offset = 0;

  std::int64_t rank() const { return static_cast<std::int64_t>(sizes.size()); }
};

/// The lowest offset that a layout reaches, and one past the highest. Equal if it is empty.
struct Extent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Throws ValueError on overflow.
std::int64_t checked_multiply(std::int64_t a, std::int64_t b);

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// Throws ValueError for a negative size, too many dimensions, or a count that overflows.
void check_sizes(Ints sizes);

/// Requires checked sizes.
std::int64_t numel(Ints sizes);

/// Throws ValueError if an offset in bytes could overflow.
Extent extent(Ints sizes, Ints strides);

/// Maps a dimension, which may count from the end, to [0, rank). Throws IndexError.
std::int64_t existing_dim(std::int64_t dim, std::int64_t rank);

/// The same, but a 0-dim tensor counts as having one dimension.
std::int64_t wrap_dim(std::int64_t dim, std::int64_t rank);

/// PyTorch's names, in the order of MemoryFormat.
inline constexpr std::string_view memory_format_names[] = {"contiguous_format", "preserve_format",
                                                           "channels_last", "channels_last_3d"};

/// The dimensions from the last to the first.
Dims row_major_order(std::size_t rank);
/// Dense strides with `order[0]` innermost.
Dims strides_in_order(Ints sizes, Ints order);

/// Dense strides in a format other than `preserve`. Throws RuntimeError if the rank does not suit
/// it.
Dims dense_strides(Ints sizes, MemoryFormat format = MemoryFormat::contiguous);

/// Checks the sizes.
Layout contiguous_layout(Ints sizes);

bool is_contiguous(Ints sizes, Ints strides, MemoryFormat format = MemoryFormat::contiguous);

/// Whether some order of the dimensions is contiguous.
bool is_dense(Ints sizes, Ints strides);

/// Whether two different indices reach the same element.
bool overlaps_itself(Ints sizes, Ints strides);

}  // namespace ridgeline::core

namespace ridgeline {
using core::Dims, core::Layout;
}
