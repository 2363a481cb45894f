#include "passes/aliasing.h"

#include <algorithm>

#include <numeric>

#include "core/fail.h"
#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

core::Extent byte_extent(const ir::Buffer& buffer) {
  const core::Extent elements = core::extent(buffer.layout.sizes, buffer.layout.strides);
  return {elements.begin * itemsize(buffer.dtype), elements.end * itemsize(buffer.dtype)};
}

}  // namespace

std::vector<AliasGuard> merge_aliases(ir::Program& program,
                                      const std::function<const void*(ir::Origin)>& address_of) {
  std::vector<std::int32_t> externals;
  for (std::int32_t i = 0; i < std::ssize(program.buffers); ++i) {
    const ir::Buffer& buffer = program.buffers[i];
    if (buffer.is_external() && core::numel(buffer.layout.sizes) > 0) externals.push_back(i);
  }
  const auto distance = [&](std::int32_t from, std::int32_t to) {
    if (from == to) return std::int64_t{0};
    return std::bit_cast<std::int64_t>(address_of(program.buffers[to].origin)) -
           std::bit_cast<std::int64_t>(address_of(program.buffers[from].origin));
  };

  // Each call checks a guard for every pair of a tensor that it writes and another tensor.
  constexpr std::int64_t max_pairs = 1 << 24;
  const std::int64_t written =
      std::ranges::count_if(externals, [&](std::int32_t i) { return program.buffers[i].written; });
  if (written * std::ssize(externals) > max_pairs) {
    fail<ValueError>(
        "the call writes {} of its {} tensors, and the product of the two is over the limit of {}",
        written, externals.size(), max_pairs);
  }

  std::vector<AliasGuard> guards;
  std::vector<std::int32_t> leader(program.buffers.size());
  std::iota(leader.begin(), leader.end(), 0);
  for (const std::int32_t first : externals) {
    if (!program.buffers[first].written) continue;
    const core::Extent a = byte_extent(program.buffers[first]);
    for (const std::int32_t second : externals) {
      if (second <= first && program.buffers[second].written) continue;
      const core::Extent b = byte_extent(program.buffers[second]);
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
  for (ir::Statement& statement : program.statements) {
    for (ir::Access& access : statement.operands) {
      if (const auto buffer = buffer_of(access))
        move_to(access, leader[*buffer], distance(leader[*buffer], *buffer));
    }
  }
  return guards;
}

}  // namespace ridgeline::passes
