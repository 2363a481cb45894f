#include "passes/split_at_joins.h"

#include <algorithm>
#include <boost/container/flat_set.hpp>
#include <map>
#include <ranges>
#include <utility>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

using ir::Access;
using ir::Statement;

/// Each part gets its own copy of the code that follows, so more of them cost compile time.
constexpr std::size_t max_parts = 12;

/// If every segment has fewer neighbouring elements, none would fill a vector. Those are better
/// joined in the cache, and then read as one.
constexpr std::int64_t min_segment_elements = 16;

/// For each dimension, the indices other than 0 at which a segment or a part starts.
using Cuts = std::vector<boost::container::flat_set<std::int64_t>>;

/// How an access moves along one dimension of its buffer.
struct Walk {
  std::int64_t start;
  std::int64_t step = 0;
  std::size_t along = 0;  ///< the dimension of the domain that takes those steps, if any does
};

/// Absent unless at most one dimension of the domain moves along `dim`, and stays within it.
std::optional<Walk> walk_of(Ints sizes, const Access& access, const Layout& layout,
                            std::size_t dim) {
  const std::int64_t size = layout.sizes[dim];
  const std::int64_t stride = layout.strides[dim];
  if (stride <= 0 || access.offset < 0) return std::nullopt;
  Walk walk{access.offset / access.unit() / stride % size};
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    const std::int64_t step = access.strides[d] / stride;
    if (sizes[d] == 1 || step == 0 || std::abs(step) >= size) continue;
    const std::int64_t last = walk.start + step * (sizes[d] - 1);
    if (walk.step != 0 || last < 0 || last >= size) return std::nullopt;
    walk.step = step;
    walk.along = d;
  }
  return walk;
}

std::size_t part_count(const Cuts& cuts) {
  std::size_t count = 1;
  for (const auto& along : cuts) count = std::min(count * (along.size() + 1), max_parts + 1);
  return count;
}

/// What becomes of a buffer's elements.
struct Fate {
  /// The caller gets them, as an output or in an argument.
  bool is_seen = false;
  /// Fusion cannot spare them: they are seen, or a statement that is never cut reads them.
  bool is_stored = false;
  /// Such a statement reads them, or reads what is computed from them.
  bool is_joined_again = false;
};

std::vector<Fate> fates_of(const ir::Program& program) {
  std::vector<Fate> fates(program.buffers.size());
  constexpr Fate seen{.is_seen = true, .is_stored = true};
  for (std::size_t i = 0; i < fates.size(); ++i) {
    if (program.buffers[i].is_external()) fates[i] = seen;
  }
  for (const ir::TensorValue& output : program.outputs) fates[output.buffer] = seen;
  for (const Statement& statement : program.statements | std::views::reverse) {
    const Fate result = fates[written_buffer(statement)];
    for (const Access& read : statement.reads()) {
      if (!buffer_of(read)) continue;
      Fate& fate = fates[*buffer_of(read)];
      fate.is_stored |= !is_pointwise(statement);
      fate.is_joined_again |= !is_pointwise(statement) || result.is_joined_again;
    }
  }
  return fates;
}

class Splitter {
 public:
  explicit Splitter(ir::Program& program) : program_(program), fates_(fates_of(program)) {}

  void add(Statement statement) {
    const Cuts cuts = cuts_for(statement);
    add_parts(std::move(statement), cuts, 0, part_count(cuts) > 1);
  }

 private:
  /// Takes the cuts that each buffer asks for, or none of them, while the parts stay few.
  Cuts cuts_for(const Statement& statement) const {
    Cuts cuts;
    if (!is_pointwise(statement)) return cuts;
    for (const Access& read : statement.reads()) {
      if (!buffer_of(read) || !seams_.contains(*buffer_of(read))) continue;
      // Cutting would spare nothing here, and keep the statement out of a reduction's loop.
      if (fates_[*buffer_of(read)].is_stored && fates_[written_buffer(statement)].is_joined_again)
        continue;
      Cuts more = cuts;
      more.resize(statement.domain.sizes.size());
      const auto fits = [&](const Access& it) {
        return buffer_of(it) != buffer_of(read) || try_cut(statement.domain.sizes, it, more);
      };
      if (std::ranges::all_of(statement.reads(), fits) && part_count(more) <= max_parts)
        cuts = more;
    }
    return cuts;
  }

  /// Adds the cuts that keep `read` within one segment.
  bool try_cut(Ints sizes, const Access& read, Cuts& cuts) const {
    const ir::Buffer& buffer = program_.buffers[*buffer_of(read)];
    const Cuts& seams = seams_.at(*buffer_of(read));
    if (read.indexed() || read.unit() != itemsize(buffer.dtype)) return false;
    for (std::size_t dim = 0; dim < seams.size(); ++dim) {
      if (seams[dim].empty()) continue;
      const std::optional<Walk> walk = walk_of(sizes, read, buffer.layout, dim);
      if (!walk || seams[dim].size() >= max_parts) return false;
      if (walk->step == 0) continue;
      std::int64_t longest = buffer.layout.sizes[dim] - *seams[dim].rbegin();
      std::int64_t before = 0;
      for (const std::int64_t seam : seams[dim]) {
        longest = std::max(longest, seam - std::exchange(before, seam));
        const std::int64_t distance = walk->step > 0 ? seam - walk->start : walk->start - seam + 1;
        if (distance <= 0) continue;
        const std::int64_t cut = core::ceil_div(distance, std::abs(walk->step));
        if (cut < sizes[walk->along]) cuts[walk->along].insert(cut);
      }
      if (longest * buffer.layout.strides[dim] < min_segment_elements) return false;
    }
    return true;
  }

  /// Cuts along the dimensions from `dim` on.
  void add_parts(Statement statement, const Cuts& cuts, std::size_t dim, bool is_part) {
    if (!is_part || dim == cuts.size()) {
      note_seams(statement, is_part);
      program_.statements.push_back(std::move(statement));
      return;
    }
    Dims ends(cuts[dim].begin(), cuts[dim].end());
    ends.push_back(statement.domain.sizes[dim]);
    std::int64_t begin = 0;
    for (const std::int64_t end : ends) {
      Statement part = statement;
      part.domain.sizes[dim] = end - begin;
      for (Access& access : part.operands)
        access.offset += begin * access.strides[dim] * access.unit();
      add_parts(std::move(part), cuts, dim + 1, true);
      begin = end;
    }
  }

  /// What the caller sees is stored in any case, so its readers are cut only to share
  /// the loops of a statement that is cut already.
  void note_seams(const Statement& statement, bool is_part) {
    const Access& write = statement.operands.front();
    const Dims& sizes = statement.domain.sizes;
    const ir::Buffer& buffer = program_.buffers[*buffer_of(write)];
    if (!is_pointwise(statement) || core::numel(sizes) == core::numel(buffer.layout.sizes)) {
      seams_.erase(*buffer_of(write));
      return;
    }
    if ((fates_[*buffer_of(write)].is_seen && !is_part) || write.unit() != itemsize(buffer.dtype))
      return;
    Cuts& seams = seams_[*buffer_of(write)];
    seams.resize(buffer.layout.rank());
    for (std::size_t dim = 0; dim < seams.size(); ++dim) {
      const std::optional<Walk> walk = walk_of(sizes, write, buffer.layout, dim);
      if (!walk || std::abs(walk->step) > 1 || seams[dim].size() >= max_parts) continue;
      const std::int64_t last =
          walk->start + (walk->step == 0 ? 0 : walk->step * (sizes[walk->along] - 1));
      for (const std::int64_t seam :
           {std::min(walk->start, last), std::max(walk->start, last) + 1}) {
        if (seam > 0 && seam < buffer.layout.sizes[dim]) seams[dim].insert(seam);
      }
    }
  }

  ir::Program& program_;
  std::vector<Fate> fates_;
  std::map<std::int32_t, Cuts> seams_;  ///< of the buffers that have segments, in their own layout
};

}  // namespace

void split_at_joins(ir::Program& program) {
  const auto writes_a_segment = [&](const Statement& it) {
    const ir::Buffer& buffer = program.buffers[written_buffer(it)];
    return !buffer.is_external() && core::numel(it.domain.sizes) < core::numel(buffer.layout.sizes);
  };
  if (std::ranges::none_of(program.statements, writes_a_segment)) return;
  Splitter splitter(program);
  for (Statement& statement : std::exchange(program.statements, {}))
    splitter.add(std::move(statement));
}

}  // namespace ridgeline::passes
