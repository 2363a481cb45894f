#include "plan/pieces.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace ridgeline::plan {
namespace {

/// Each piece gets its own copy of the code that follows.
constexpr std::size_t max_pieces = 8;
/// Pieces shorter than this in memory are better put together in the cache, and then read as one.
constexpr std::int64_t min_run = 16;

struct Cut {
  std::size_t dim;
  graph::Dims ends;
};

std::optional<Cut> find_cut(const graph::Trace& trace, const graph::Statement& statement) {
  if (statement.reduction) return std::nullopt;
  for (std::size_t k = 1; k < statement.accesses.size(); ++k) {
    const graph::Access& read = statement.accesses[k];
    const std::optional<graph::Pieces>& pieces = trace.buffers[read.buffer].pieces;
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

void follow_pieces(graph::Trace& trace) {
  const auto has_pieces = [](const graph::Buffer& buffer) { return buffer.pieces.has_value(); };
  if (std::ranges::none_of(trace.buffers, has_pieces)) return;
  for (graph::Statement& statement : std::exchange(trace.statements, {})) {
    const std::optional<Cut> cut = find_cut(trace, statement);
    if (!cut) {
      trace.statements.push_back(std::move(statement));
      continue;
    }
    trace.buffers[statement.write().buffer].pieces = {statement.write().strides[cut->dim],
                                                      cut->ends};
    std::int64_t begin = 0;
    for (const std::int64_t end : cut->ends) {
      graph::Statement& piece = trace.statements.emplace_back(statement);
      piece.sizes[cut->dim] = end - begin;
      for (graph::Access& access : piece.accesses) {
        access.offset += begin * access.strides[cut->dim] * access.unit();
      }
      begin = end;
    }
  }
}

}  // namespace ridgeline::plan
