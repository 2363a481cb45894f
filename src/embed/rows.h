// A program as independent rows, so that any number of them can be run in pieces.
//
//   for b < batch, h < 32, s < length, i < 64:        rows: [batch, 32, length]
//     out[b, h, s, i] = x[b, h, s, i] * cos[s, i]     piece: for s < 512, i < 64
//
// The rows' dimensions are those whose size or strides depend on an open size. Neighbours are
// merged where every tensor allows it, so without `cos` there would be one, of 32 * batch * length.
#pragma once

#include <map>

#include "embed/row_loops.h"
#include "embed/slices.h"

namespace ridgeline::embed {

class Rows {
 public:
  /// A buffer, or the slot of the number from which a count starts.
  struct Target {
    bool is_count;
    std::int32_t position;
    auto operator<=>(const Target&) const = default;

    static Target of(const ir::Access& access);
  };
  /// How the statements reach it.
  struct Reach {
    Steps steps;
    core::Extent first_row;  ///< in bytes
    bool is_written = false;
  };

  /// Throws NotRows unless each row reads, of what the slice writes, only its own part.
  Rows(const ir::Graph& graph, const Probes& probes, const Slice& slice);

  /// Outermost first. A program without open sizes is one row.
  const std::vector<Monomial>& sizes() const { return sizes_; }
  const std::map<Target, Reach>& reaches() const { return reaches_; }

  /// The program for `count` neighbouring rows of the last dimension. Its outputs and intermediate
  /// values have room for those rows alone.
  ir::Program piece(std::int64_t count) const;

 private:
  std::vector<Loop> loops_of(std::size_t statement) const;
  void add_statements(const Slice& slice);
  void add_statement(std::size_t position, std::vector<Loop> loops);
  void add_buffer(std::int32_t position, const Reach& reach);
  void merge_dimensions();

  const ir::Graph& graph_;
  const Probes& probes_;
  std::vector<Monomial> sizes_;
  std::map<Target, Reach> reaches_;
  ir::Program row_;  ///< the piece of one row
  // These have the last of the rows' dimensions, as their first.
  std::vector<std::size_t> growing_statements_;
  std::vector<std::int32_t> growing_buffers_;
};

}  // namespace ridgeline::embed
