#include "passes/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/fail.h"

namespace ridgeline::passes {
namespace {

using ir::Access;

/// The bytes that an access spans if it leaves out its strides that are multiples of `period`.
core::Extent extent_modulo(Ints sizes, const Access& access, std::int64_t period) {
  core::Extent span{access.offset, access.offset + access.unit()};
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    const std::int64_t stride = access.strides[d] * access.unit();
    if (period == 0 || stride % period != 0) {
      (stride < 0 ? span.begin : span.end) += stride * (sizes[d] - 1);
    }
  }
  return span;
}

core::Extent byte_extent(const ir::Buffer& buffer) {
  const core::Extent elements = core::extent(buffer.layout.sizes, buffer.layout.strides);
  return {elements.begin * itemsize(buffer.dtype), elements.end * itemsize(buffer.dtype)};
}

}  // namespace

core::Extent byte_extent(Ints sizes, const Access& access) {
  return extent_modulo(sizes, access, 0);
}

bool may_overlap(Ints sizes_a, const Access& a, Ints sizes_b, const Access& b) {
  if (a.buffer != b.buffer) return false;
  const core::Extent whole_a = byte_extent(sizes_a, a);
  const core::Extent whole_b = byte_extent(sizes_b, b);
  if (whole_a.end <= whole_b.begin || whole_b.end <= whole_a.begin) return false;

  // Interleaved views, such as two sets of columns, take different parts of each period.
  for (const std::int64_t stride : a.strides) {
    const std::int64_t period = std::abs(stride) * a.unit();
    if (period == 0) continue;
    const core::Extent part_a = extent_modulo(sizes_a, a, period);
    const core::Extent part_b = extent_modulo(sizes_b, b, period);
    const std::int64_t gap = ((part_b.begin - part_a.begin) % period + period) % period;
    if (gap >= part_a.end - part_a.begin && gap + part_b.end - part_b.begin <= period) return false;
  }
  return true;
}

std::vector<AliasGuard> merge_aliases(ir::Trace& trace, std::span<const std::uintptr_t> addresses) {
  std::vector<std::int32_t> externals;
  for (std::int32_t i = 0; i < std::ssize(trace.buffers); ++i) {
    const ir::Buffer& buffer = trace.buffers[i];
    if (buffer.is_external() && core::numel(buffer.layout.sizes) > 0) externals.push_back(i);
  }
  const auto distance = [&](std::int32_t from, std::int32_t to) {
    return static_cast<std::int64_t>(addresses[to] - addresses[from]);
  };

  // Each call checks every pair of a tensor that it writes and another.
  constexpr std::int64_t max_pairs = 1 << 24;
  const std::int64_t written =
      std::ranges::count_if(externals, [&](std::int32_t i) { return trace.buffers[i].written; });
  if (written * std::ssize(externals) > max_pairs) {
    core::fail<ValueError>(
        "the call writes {} of its {} tensors, and the product of the two is over the limit of {}",
        written, externals.size(), max_pairs);
  }

  std::vector<AliasGuard> guards;
  std::vector<std::int32_t> leader(trace.buffers.size());
  std::iota(leader.begin(), leader.end(), 0);
  for (const std::int32_t first : externals) {
    if (!trace.buffers[first].written) continue;
    const core::Extent a = byte_extent(trace.buffers[first]);
    for (const std::int32_t second : externals) {
      if (second <= first && trace.buffers[second].written) continue;
      const core::Extent b = byte_extent(trace.buffers[second]);
      guards.push_back(
          {first, second, {a.begin - b.end + 1, a.end - b.begin}, distance(first, second)});
      if (!guards.back().overlaps_at(guards.back().distance)) continue;
      const std::int32_t absorbed = leader[second];
      if (absorbed == leader[first]) continue;
      for (const std::int32_t member : externals) {
        if (leader[member] == absorbed) leader[member] = leader[first];
      }
    }
  }
  for (ir::Statement& statement : trace.statements) {
    for (Access& access : statement.accesses) {
      access.offset += distance(leader[access.buffer], access.buffer);
      access.buffer = leader[access.buffer];
    }
  }
  return guards;
}

}  // namespace ridgeline::passes
