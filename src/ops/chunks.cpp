#include "ops/chunks.h"

#include <algorithm>

#include "core/views.h"

namespace ridgeline::ops {
namespace {

/// A shorter run cannot fill the partial results of a row.
constexpr std::int64_t shortest_row = 16;
/// A long row's partial results, and the elements that give each of them one batch.
constexpr int most_partials = 32;
constexpr std::int64_t long_row = std::int64_t{most_partials} * ir::Reduced::row_batch;

using Run = Chunks::Run;

/// The row, if there is one, and otherwise the longest run.
Run choose_run(const Layout& layout, DimSet reduced) {
  // Dimensions that are long enough stay apart, so that a broadcasting producer can still fuse.
  constexpr std::int64_t long_enough = 64;
  std::vector<Run> runs;
  std::int64_t inside = 1;
  for (const std::int64_t d : memory_order(layout)) {
    if (reduced[d] && layout.sizes[d] > 1) {
      const bool continues = !runs.empty() && runs.back().size < long_enough &&
                             runs.back().stride * runs.back().size == layout.strides[d] &&
                             runs.back().inside * runs.back().size == inside;
      if (!continues) runs.push_back({.stride = layout.strides[d], .inside = inside});
      runs.back().dims.push_back(d);
      runs.back().size *= layout.sizes[d];
    }
    inside *= layout.sizes[d];
  }
  if (runs.empty()) return {};
  for (std::int64_t d = 0; d < layout.rank(); ++d) {
    runs.front().slides |= !reduced[d] && layout.sizes[d] >= shortest_row &&
                           layout.strides[d] == 1 && runs.front().stride == 1 &&
                           runs.front().size <= long_enough;
  }
  return runs.front().is_row() ? runs.front() : std::ranges::max(runs, {}, &Run::size);
}

std::int64_t chunk_length(const Layout& layout, const Run& run) {
  // Smaller chunks give threads more to share, but leave more results for the next statement.
  constexpr std::int64_t chunk_elements = 8192;
  constexpr std::int64_t fewest_rows = 32;
  // A whole row lets a softmax or a norm keep it in the cache or in one GPU kernel. One this long
  // is still too little work for a second thread to gain much.
  constexpr std::int64_t longest_whole_row = 1 << 16;
  const std::int64_t wanted = std::max(fewest_rows, chunk_elements / run.inside);
  if (run.size <= (run.is_row() ? longest_whole_row : 2 * wanted)) return run.size;
  // A chunk holds whole inner dimensions, and if possible divides the run with no remainder.
  const std::int64_t unit = run.size / layout.sizes[run.dims.back()];
  const std::int64_t rounded = core::round_up(wanted, unit);
  if (2 * rounded > run.size) return run.size;
  for (std::int64_t length = rounded; 2 * length > wanted; length -= unit) {
    if (run.size % length == 0) return length;
  }
  return rounded;
}

/// A row is summed in interleaved partial results, which vectors and warps then hold side by side.
/// More of them hide the latency of an addition, but take longer to merge at the row's end.
/// Only a plain sum of floats has batches. They would cost a compensated one its accuracy, and
/// change nothing where the result is exact.
ir::Reduced order_for(const Run& run, std::int64_t count, Reduction kind, DType element) {
  // A shorter sum with batches in float32 would round nearly as often as PyTorch's.
  constexpr std::int64_t batched_float32_run = 64;
  // Batches in float64 spare a CPU nothing, and on a shorter row cost it a tenth of its time.
  constexpr std::int64_t batched_float64_row = 512;
  ir::Reduced order;
  if (run.is_row() && count >= shortest_row)
    order.partials = count >= long_row ? most_partials : most_partials / 2;
  const bool is_long = element == DType::float32
                           ? run.size >= batched_float32_run
                           : order.partials > 1 && count >= batched_float64_row;
  if (kind == Reduction::sum && is_floating_point(element) && is_long)
    order.batch = ir::Reduced::row_batch;
  return order;
}

}  // namespace

bool Chunks::Run::is_row() const { return inside <= 4 && size >= shortest_row && !slides; }

Chunks::Chunks(Call& call, const Layout& layout, DimSet reduced)
    : call_(call),
      layout_(layout),
      run_(choose_run(layout, reduced)),
      length_(chunk_length(layout, run_)),
      sizes_(layout.sizes) {
  // A rest that is too short to keep a row's batches joins the last chunk.
  const std::int64_t rest = run_.size % length_;
  const std::int64_t whole =
      run_.size / length_ - (run_.is_row() && rest > 0 && rest < long_row ? 1 : 0);
  parts_.push_back({0, whole, length_});
  if (rest > 0) parts_.push_back({whole, 1, run_.size - whole * length_});
  for (const std::int64_t d : run_.dims) sizes_[d] = 1;
  if (length_ < run_.size) sizes_[run_.dims.front()] = whole + (rest > 0 ? 1 : 0);
}

TensorValue Chunks::allocate(DType dtype) const {
  return call_.allocate(in_order_of(layout_, sizes_), dtype);
}

TensorValue Chunks::slice(const TensorValue& per_chunk, const Part& part) const {
  if (length_ == run_.size) return per_chunk;
  return {per_chunk.buffer, per_chunk.dtype,
          core::slice(per_chunk.layout, run_.dims.front(), part.first, part.first + part.count, 1)};
}

void Chunks::reduce(const Part& part, Reduction kind, const Term& term,
                    const TensorValue& target) const {
  const auto along_chunk = [&](const TensorValue& per_chunk, std::int64_t size,
                               std::int64_t stride) {
    TensorValue view = slice(per_chunk, part);
    view.layout.sizes.push_back(size);
    view.layout.strides.push_back(stride);
    return view;
  };
  TensorValue starts = term.source;
  starts.layout.sizes = sizes_;
  if (length_ < run_.size) starts.layout.strides[run_.dims.front()] = run_.stride * length_;
  const TensorValue elements = along_chunk(starts, part.length, run_.stride);

  StatementBuilder statement = call_.loop(elements.layout.sizes);
  Element value = statement.read(elements, term.dtype).to(term.widened);
  if (term.function)
    value = term.function(value, statement.read(along_chunk(term.per_chunk, 1, 0), term.widened));
  statement.reduce(along_chunk(target, 1, 0), value, kind,
                   order_for(run_, part.length, kind, term.widened));
}

}  // namespace ridgeline::ops
