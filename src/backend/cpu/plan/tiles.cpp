#include "backend/cpu/plan/tiles.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>

namespace ridgeline::cpu {
namespace {

using core::Dims;
using ir::Access;

struct Run {
  std::int64_t bytes;
  std::size_t axis;  ///< the one that would lengthen it
};

/// Absent if the block already holds all of the operand.
std::optional<Run> run_of(Ints sizes, Ints block, const Access& access) {
  std::optional<std::size_t> limit;
  const auto stride = [&](std::size_t d) { return std::abs(access.strides[d]); };
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (stride(d) != 0 && block[d] < sizes[d] && (!limit || stride(d) <= stride(*limit))) limit = d;
  }
  if (!limit) return std::nullopt;
  std::int64_t bytes = itemsize(access.dtype);
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (stride(d) != 0 && stride(d) <= stride(*limit)) bytes *= block[d];
  }
  return Run{bytes, *limit};
}

/// Blocks of about `wanted` elements that start on round positions, with no sliver at the end.
Axis divide_evenly(std::int64_t size, std::int64_t wanted) {
  const std::int64_t round = std::clamp<std::int64_t>(wanted / 4, 1, 256);
  const std::int64_t line = std::min<std::int64_t>(wanted, 16);
  const std::int64_t even = core::ceil_div(size, core::ceil_div(size, wanted));
  const std::int64_t block = core::round_up(even, std::max(round, line));
  const std::int64_t sliver = std::min<std::int64_t>(block / 2, 64);
  const std::int64_t count = std::max<std::int64_t>(1, size / block + (size % block > sliver));
  return {size, count == 1 ? size : block, count};
}

}  // namespace

std::vector<Axis> cut_blocks(Ints sizes, Dims start, std::span<const RunWish> wishes,
                             std::int64_t preferred, std::int64_t most) {
  Dims& block = start;
  for (std::int64_t elements = 0; (elements = core::numel(block)) * 3 / 2 <= most;) {
    const bool only_short_runs = elements * 3 / 2 > preferred;
    std::optional<Run> shortest;
    for (const auto& [access, weight] : wishes) {
      std::optional<Run> run = run_of(sizes, block, *access);
      if (!run || (only_short_runs && run->bytes >= cache_line_bytes)) continue;
      if (run->bytes >= cache_line_bytes) {
        run->bytes = std::max<std::int64_t>(cache_line_bytes, run->bytes / weight);
      }
      if (!shortest || run->bytes < shortest->bytes) shortest = run;
    }
    if (!shortest) break;
    block[shortest->axis] = std::min(2 * block[shortest->axis], sizes[shortest->axis]);
  }
  std::vector<Axis> axes;
  axes.reserve(sizes.size());
  for (std::size_t d = 0; d < sizes.size(); ++d) axes.push_back(divide_evenly(sizes[d], block[d]));
  return axes;
}

Axis cut_evenly(std::int64_t size, std::int64_t count) {
  const std::int64_t block = std::max<std::int64_t>(1, (size / count + 32) / 64) * 64;
  count = std::clamp<std::int64_t>((size + block / 2) / block, 1, core::ceil_div(size, block));
  return {size, count == 1 ? size : block, count};
}

std::int64_t distinct_bytes(std::span<const Axis> axes, const Access& access) {
  std::int64_t bytes = access.counter ? 0 : itemsize(access.dtype);
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (access.strides[d] != 0) bytes *= axes[d].size;
  }
  return bytes;
}

Dims order_blocks(std::span<const Axis> axes, std::span<const Access> operands,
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
