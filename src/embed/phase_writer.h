// The records of one phase: the launches of each of its pieces, and the sources that they take.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/launch_writer.h"
#include "embed/rows.h"

namespace ridgeline::embed {

/// What pieces are planned for.
struct Planning {
  backend::PlanOptions options;
  cpu::FunctionIndex index_of;
  /// The rows of the piece that follows one with these.
  std::int64_t (*next_piece)(std::int64_t);
};

/// A case's own record, and then one for each piece.
using CaseRecords = std::vector<std::vector<Word>>;

/// A case while it is written.
struct CaseDraft {
  core::RecordWriter out = core::RecordWriter::for_root<Case>();
  std::vector<Source> sources{};
  std::vector<Phase> phases{};
  CaseRecords records = CaseRecords(1);
};

/// It borrows all of these. `varies` says which slots depend on a call's numbers.
struct PhaseWriter {
  const Lowerer& lowerer;
  const ir::Program& program;
  const Rows& rows;
  const std::vector<bool>& varies;
  const Planning& planning;

  /// Adds the phase to the draft, and grows `workspace` to what its pieces need.
  void write(CaseDraft& draft, WorkspaceLayout& workspace) const;
};

/// The bytes of so many items, in whole cache lines.
template <class T>
Word lines_for(std::size_t count) {
  return core::round_up(static_cast<Word>(count * sizeof(T)), cpu::cache_line_bytes);
}

inline void grow(Word& bytes, Word needed) { bytes = std::max(bytes, needed); }

}  // namespace ridgeline::embed
