#include "core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/fail.h"

namespace ridgeline::core {
namespace {

// Leaves room to scale by an item size, and to add two offsets, without overflow.
constexpr std::int64_t max_offset = std::int64_t{1} << 58;

/// The dimensions of a format, innermost first, or none if it has no layout of this rank.
Dims format_order(std::size_t rank, MemoryFormat format) {
  if (format == MemoryFormat::channels_last) return rank == 4 ? Dims{1, 3, 2, 0} : Dims{};
  if (format == MemoryFormat::channels_last_3d) return rank == 5 ? Dims{1, 4, 3, 2, 0} : Dims{};
  return row_major_order(rank);
}

struct Axis {
  std::int64_t stride;
  std::int64_t size;
  auto operator<=>(const Axis&) const = default;
};
using Axes = boost::container::small_vector<Axis, 6>;

/// The dimensions longer than 1, by the magnitude of their stride.
Axes sorted_axes(Ints sizes, Ints strides) {
  Axes axes;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] > 1) axes.push_back({std::abs(strides[d]), sizes[d]});
  }
  std::sort(axes.begin(), axes.end());
  return axes;
}

/// Whether moving along `axes`, either way, can cover `distance`. Unless `moved`, standing still
/// does not count. `reach` is the furthest that they go. A dimension that steps past all the inner
/// ones has at most two moves to try, so only hand-made strides make this search.
bool can_cover(std::span<const Axis> axes, std::int64_t reach, std::int64_t distance, bool moved) {
  if (axes.empty()) return moved && distance == 0;
  const auto [stride, size] = axes.back();
  const std::int64_t inner = reach - stride * (size - 1);
  const std::int64_t first = std::max(moved ? 1 - size : 0, (distance - inner) / stride);
  const std::int64_t last = std::min(size - 1, (distance + inner) / stride);
  for (std::int64_t count = first; count <= last; ++count) {
    const std::int64_t rest = distance - count * stride;
    if (std::abs(rest) <= inner &&
        can_cover(axes.first(axes.size() - 1), inner, rest, moved || count != 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail<ValueError>("{} * {} overflows a 64-bit size", a, b);
  }
  return product;
}

void check_sizes(Ints sizes) {
  if (sizes.size() > max_rank) {
    fail<ValueError>("{} dimensions are more than the limit of {}", sizes.size(), max_rank);
  }
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) {
    if (size < 0) fail<ValueError>("shape {} has a negative size", to_string(sizes));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) ||
        count > max_offset) {
      fail<ValueError>("shape {} is too large: its size overflows", to_string(sizes));
    }
  }
}

std::int64_t numel(Ints sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
}

Extent extent(Ints sizes, Ints strides) {
  Extent result{0, 1};
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    std::int64_t reach = 0;
    const bool fits =
        strides[d] >= -max_offset && strides[d] <= max_offset &&
        !__builtin_mul_overflow(std::max<std::int64_t>(sizes[d] - 1, 0), strides[d], &reach) &&
        reach >= -max_offset && reach <= max_offset;
    if (fits) (reach < 0 ? result.begin : result.end) += reach;
    if (!fits || result.end - result.begin > max_offset) {
      fail<ValueError>("strides {} are too large for shape {}: an offset overflows",
                       to_string(strides), to_string(sizes));
    }
  }
  return numel(sizes) == 0 ? Extent{} : result;
}

std::int64_t wrap_dim(std::int64_t dim, std::int64_t rank) {
  return existing_dim(dim, std::max<std::int64_t>(rank, 1));
}

std::int64_t existing_dim(std::int64_t dim, std::int64_t rank) {
  if (rank == 0) fail<IndexError>("a 0-dim tensor has no dimension {}", dim);
  if (dim < -rank || dim >= rank) {
    fail<IndexError>("dimension {} is out of range [{}, {}]", dim, -rank, rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

Dims row_major_order(std::size_t rank) {
  Dims order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Dims strides_in_order(Ints sizes, Ints order) {
  Dims strides(sizes.size());
  std::int64_t stride = 1;
  for (const std::int64_t d : order) {
    strides[d] = stride;
    stride *= std::max<std::int64_t>(sizes[d], 1);
  }
  return strides;
}

Dims dense_strides(Ints sizes, MemoryFormat format) {
  const Dims order = format_order(sizes.size(), format);
  const bool has_channels =
      format == MemoryFormat::channels_last || format == MemoryFormat::channels_last_3d;
  if (has_channels && order.empty()) {
    const bool planar = format == MemoryFormat::channels_last;
    fail<RuntimeError>("channels_last{} needs {} dimensions, but the shape is {}",
                       planar ? "" : "_3d", planar ? 4 : 5, to_string(sizes));
  }
  return strides_in_order(sizes, order);
}

Layout contiguous_layout(Ints sizes) {
  check_sizes(sizes);
  return {to_dims(sizes), dense_strides(sizes)};
}

bool is_contiguous(Ints sizes, Ints strides, MemoryFormat format) {
  const Dims order = format_order(sizes.size(), format);
  if (format == MemoryFormat::contiguous || format == MemoryFormat::preserve) {
    if (numel(sizes) == 0) return true;
  } else if (order.empty()) {
    return false;
  }
  std::int64_t expected = 1;
  for (const std::int64_t d : order) {
    if (sizes[d] != 1 && strides[d] != expected) return false;
    expected *= sizes[d];
  }
  return true;
}

bool is_dense(Ints sizes, Ints strides) {
  if (numel(sizes) == 0) return true;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] > 1 && strides[d] < 0) return false;
  }
  std::int64_t expected = 1;
  for (const auto& [stride, size] : sorted_axes(sizes, strides)) {
    if (stride != expected) return false;
    expected *= size;
  }
  return true;
}

bool overlaps_itself(Ints sizes, Ints strides) {
  if (numel(sizes) == 0) return false;
  const Axes axes = sorted_axes(sizes, strides);
  std::int64_t reach = 0;
  std::int64_t count = 1;
  for (const auto& [stride, size] : axes) {
    reach += stride * (size - 1);
    count *= size;
    if (count > reach + 1) return true;
  }
  return can_cover({axes.data(), axes.size()}, reach, 0, false);
}

}  // namespace ridgeline::core
