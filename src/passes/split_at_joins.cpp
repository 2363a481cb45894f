#include "passes/split_at_joins.h"

#include <utility>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

/// Each segment gets its own copy of the code that follows, so more of them cost compile time.
constexpr std::size_t max_segments = 8;
/// A segment with fewer neighbouring elements would fill no vector. Those are better joined in the
/// cache, and then read as one.
constexpr std::int64_t min_segment_elements = 16;

struct Cut {
  std::size_t dim;
  Dims ends;
};

std::optional<Cut> find_cut(const ir::Program& program, const ir::Statement& statement) {
  if (!is_pointwise(statement)) return std::nullopt;
  for (const ir::Access& read : statement.reads()) {
    if (!buffer_of(read) || read.offset != 0) continue;
    const std::optional<ir::Buffer::Segments>& segments =
        program.buffers[*buffer_of(read)].segments;
    if (!segments || segments->ends.size() > max_segments ||
        segments->ends.front() * segments->stride < min_segment_elements) {
      continue;
    }
    for (std::size_t d = 0; d < read.strides.size(); ++d) {
      if (read.strides[d] == segments->stride &&
          statement.domain.sizes[d] == segments->ends.back()) {
        return Cut{d, segments->ends};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void split_at_joins(ir::Program& program) {
  const auto has_segments = [](const ir::Buffer& buffer) { return buffer.segments.has_value(); };
  if (std::ranges::none_of(program.buffers, has_segments)) return;
  for (ir::Statement& statement : std::exchange(program.statements, {})) {
    const std::optional<Cut> cut = find_cut(program, statement);
    if (!cut) {
      program.statements.push_back(std::move(statement));
      continue;
    }
    const ir::Access& write = statement.operands.front();
    program.buffers[*buffer_of(write)].segments = {write.strides[cut->dim], cut->ends};
    std::int64_t begin = 0;
    for (const std::int64_t end : cut->ends) {
      ir::Statement& part = program.statements.emplace_back(statement);
      part.domain.sizes[cut->dim] = end - begin;
      for (ir::Access& access : part.operands)
        access.offset += begin * access.strides[cut->dim] * access.unit();
      begin = end;
    }
  }
}

}  // namespace ridgeline::passes
