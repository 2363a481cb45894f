#include "passes/split_at_joins.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace ridgeline::passes {
namespace {

/// Each piece gets its own copy of the code that follows.
constexpr std::size_t max_pieces = 8;
/// Pieces shorter than this in memory are better put together in the cache, and then read as one.
constexpr std::int64_t min_run = 16;

struct Cut {
  std::size_t dim;
  core::Dims ends;
};

std::optional<Cut> find_cut(const ir::Trace& trace, const ir::Statement& statement) {
  if (statement.reduction) return std::nullopt;
  for (std::size_t k = 1; k < statement.accesses.size(); ++k) {
    const ir::Access& read = statement.accesses[k];
    const std::optional<ir::Pieces>& pieces = trace.buffers[read.buffer].pieces;
    if (!pieces || pieces->ends.size() > max_pieces || read.offset != 0 ||
        pieces->ends.front() * pieces->stride < min_run) {
      continue;
    }
    for (std::size_t d = 0; d < statement.sizes.size(); ++d) {
      if (read.strides[d] == pieces->stride && statement.sizes[d] == pieces->ends.back()) {
        return Cut{d, pieces->ends};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void follow_pieces(ir::Trace& trace) {
  const auto has_pieces = [](const ir::Buffer& buffer) { return buffer.pieces.has_value(); };
  if (std::ranges::none_of(trace.buffers, has_pieces)) return;
  for (ir::Statement& statement : std::exchange(trace.statements, {})) {
    const std::optional<Cut> cut = find_cut(trace, statement);
    if (!cut) {
      trace.statements.push_back(std::move(statement));
      continue;
    }
    trace.buffers[statement.write().buffer].pieces = {statement.write().strides[cut->dim],
                                                      cut->ends};
    std::int64_t begin = 0;
    for (const std::int64_t end : cut->ends) {
      ir::Statement& piece = trace.statements.emplace_back(statement);
      piece.sizes[cut->dim] = end - begin;
      for (ir::Access& access : piece.accesses) {
        access.offset += begin * access.strides[cut->dim] * access.unit();
      }
      begin = end;
    }
  }
}

}  // namespace ridgeline::passes
