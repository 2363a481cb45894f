#include "backend/cpu/plan/tiles.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

namespace ridgeline::cpu {
namespace {

using ir::Access;

/// The neighbouring bytes of an operand that a tile covers without a gap.
struct Run {
  std::int64_t bytes;
  std::size_t axis;  ///< the one that would lengthen it
};

/// Absent if the tile already holds all of the operand.
std::optional<Run> run_of(Ints sizes, Ints tile, const Access& access) {
  std::optional<std::size_t> limit;
  const auto stride = [&](std::size_t d) { return std::abs(access.strides[d]); };
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (stride(d) != 0 && tile[d] < sizes[d] && (!limit || stride(d) <= stride(*limit))) limit = d;
  }
  if (!limit) return std::nullopt;
  std::int64_t bytes = itemsize(access.dtype());
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (stride(d) != 0 && stride(d) <= stride(*limit)) bytes *= tile[d];
  }
  return Run{bytes, *limit};
}

/// Tiles of about `wanted` elements, of nearly equal size.
Axis divide_evenly(std::int64_t size, std::int64_t wanted) {
  // Tiles start on round positions, so that vectors and cache lines seldom straddle two of them.
  const std::int64_t round = std::clamp<std::int64_t>(wanted / 4, 1, 256);
  const std::int64_t line = std::min<std::int64_t>(wanted, 16);
  const std::int64_t even = core::ceil_div(size, core::ceil_div(size, wanted));
  const std::int64_t tile = core::round_up(even, std::max(round, line));
  // A remainder this small joins the last tile, since alone it would fill too few vectors.
  const std::int64_t sliver = std::min<std::int64_t>(tile / 2, 64);
  const std::int64_t count = std::max<std::int64_t>(1, size / tile + (size % tile > sliver));
  return {size, count == 1 ? size : tile, count};
}

}  // namespace

std::vector<Axis> cut_tiles(Ints sizes, Dims start, std::span<const RunWish> wishes,
                            std::int64_t preferred, std::int64_t most) {
  Dims& tile = start;
  for (std::int64_t elements = 0; (elements = core::numel(tile)) * 3 / 2 <= most;) {
    const bool only_short_runs = elements * 3 / 2 > preferred;
    std::optional<Run> shortest;
    for (const auto& [access, weight] : wishes) {
      std::optional<Run> run = run_of(sizes, tile, *access);
      if (!run || (only_short_runs && run->bytes >= cache_line_bytes)) continue;
      if (run->bytes >= cache_line_bytes) {
        run->bytes = std::max<std::int64_t>(cache_line_bytes, run->bytes / weight);
      }
      if (!shortest || run->bytes < shortest->bytes) shortest = run;
    }
    if (!shortest) break;
    tile[shortest->axis] = std::min(2 * tile[shortest->axis], sizes[shortest->axis]);
  }
  std::vector<Axis> axes;
  axes.reserve(sizes.size());
  for (std::size_t d = 0; d < sizes.size(); ++d) axes.push_back(divide_evenly(sizes[d], tile[d]));
  return axes;
}

std::int64_t run_bytes(std::span<const Axis> axes, const Access& access) {
  Dims tile;
  for (const Axis& axis : axes) tile.push_back(axis.tile);
  const std::optional<Run> run = run_of(sizes_of(axes), tile, access);
  return run ? run->bytes : distinct_bytes(axes, access);
}

std::int64_t rows_in_one_set(std::int64_t rows, std::int64_t stride_bytes) {
  return core::ceil_div(rows * std::gcd(stride_bytes, page_bytes), page_bytes);
}

Axis cut_evenly(std::int64_t size, std::int64_t count) {
  // A multiple of this is whole cache lines in any dtype, so no two threads write to one line.
  constexpr std::int64_t unit = cache_line_bytes;
  const std::int64_t tile = std::max<std::int64_t>(1, (size / count + unit / 2) / unit) * unit;
  count = std::clamp<std::int64_t>((size + tile / 2) / tile, 1, core::ceil_div(size, tile));
  return {size, count == 1 ? size : tile, count};
}

Dims sizes_of(std::span<const Axis> axes) {
  Dims sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

std::int64_t element_count(std::span<const Axis> axes) {
  std::int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

std::int64_t tile_count(std::span<const Axis> axes) {
  std::int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.count;
  return count;
}

std::int64_t distinct_bytes(std::span<const Axis> axes, const Access& access) {
  std::int64_t bytes = access.memory() ? access.unit() : 0;
  std::int64_t repeats = 1;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (access.strides[d] != 0) {
      bytes *= axes[d].size;
    } else {
      repeats *= axes[d].size;
    }
  }
  if (access.indexed()) bytes *= std::min(repeats, access.indexed()->size);
  return bytes;
}

std::int64_t distinct_bytes(std::span<const Axis> axes, std::span<const Access> accesses) {
  std::int64_t bytes = 0;
  for (const Access& access : accesses) bytes += distinct_bytes(axes, access);
  return bytes;
}

Dims order_tiles(std::span<const Axis> axes, const ir::Accesses& operands,
                 std::int64_t cache_bytes) {
  Dims order;
  for (std::int64_t d = std::ssize(axes) - 1; d >= 0; --d) {
    if (axes[d].count > 1) order.push_back(d);
  }
  std::stable_partition(order.begin(), order.end(), [&](std::int64_t d) {
    return std::ranges::any_of(operands, [&](const Access& access) {
      return access.strides[d] == 0 && distinct_bytes(axes, access) > cache_bytes;
    });
  });
  return order;
}

}  // namespace ridgeline::cpu
