// The records of one case: its numbers and sources, and the launches of each of its pieces.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/launch_writer.h"
#include "embed/rows.h"

namespace ridgeline::embed {

/// A case's own record, and then one for each piece.
using CaseRecords = std::vector<std::vector<Word>>;

/// What cases are planned for.
struct Planning {
  backend::PlanOptions options;
  cpu::FunctionIndex index_of;
  /// The rows of the piece that follows one with these.
  std::int64_t (*next_piece)(std::int64_t);
};

class CaseWriter {
 public:
  /// The probes' programs must have had their outputs arranged. Throws NotRows.
  CaseWriter(const Lowerer& lowerer, const Probes& probes);

  /// Grows `workspace` to what the case needs.
  CaseRecords write(const Planning& planning, WorkspaceLayout& workspace) const;

  const std::vector<std::vector<Monomial>>& output_shapes() const { return output_shapes_; }

 private:
  struct WrittenPiece {
    std::vector<Word> record;
    Word intermediate_bytes;
    bool is_serial;
    WorkspaceLayout needs;
  };

  Source describe(Rows::Target target, const Rows::Reach& reach, core::RecordWriter& out) const;
  WrittenPiece write_piece(std::int64_t rows, const Planning& planning) const;
  Action::Argument describe(const ir::Word& word, const ir::Program& piece) const;
  std::vector<Word> write_case(Ints pieces, Word serial_pieces) const;
  std::int64_t bytes_per_row() const;

  const Lowerer& lowerer_;
  const Probes& probes_;
  Rows rows_;
  std::map<Rows::Target, Word> sources_;  ///< the position of each that is not in a frame
  std::vector<Case::Binding> bindings_;
  std::vector<numbers::Step> steps_;  ///< those that depend on a call's numbers
  std::vector<bool> varies_;          ///< for each slot
  std::vector<std::vector<Monomial>> output_shapes_;
};

}  // namespace ridgeline::embed
