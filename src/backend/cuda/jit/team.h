// A team's threads, and how they reduce a row together, to the bits that ir::Reduced gives.
//
// Lay the row out in lines of `partials` columns, so that each column is one partial result's
// values. A thread takes `unroll` lines of `lanes` neighbouring columns. With 16 partial results, 4
// lanes and 4 lines, a round of a team of 8 is this, where each digit is an element's thread:
//
//   0000 1111 2222 3333      Each thread reduces its batches, which are pieces of columns, and
//   0000 1111 2222 3333      leaves their results in shared memory. The team's first threads add
//   0000 1111 2222 3333      those up, down each column, and merge the columns by shuffles.
//   0000 1111 2222 3333
//   4444 5555 6666 7777      A short last line is moved to the right, since the values left
//   4444 5555 6666 7777      over go to the last partial results.
//   4444 5555 6666 7777
//             6666 7777
#pragma once

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {

/// This thread's place in its team.
struct Team {
  explicit Team(FunctionBuilder& fn);

  /// One of this thread's vectors.
  struct Place {
    llvm::Value* index;  ///< within the row
    llvm::Value* exists;
    llvm::Value* line = nullptr;  ///< for the short line: which of the thread's lines it is
  };
  /// Those of the round that starts at the row's element `first`. If the row is ragged, one more
  /// follows, for the short line.
  std::vector<Place> places(llvm::Value* first) const;
  int round_length() const { return threads * fn.spec.unroll * fn.spec.lanes; }

  FunctionBuilder& fn;
  int threads;
  int across;  ///< threads side by side in a line
  llvm::Value* member;
  llvm::Value* number;   ///< of the team within the thread block
  llvm::Value* has_row;  ///< the last thread block may have teams to spare
  llvm::Value* row;      ///< for such a team, the last row
};

/// One stage's reduction. Every thread of the thread block must come to `end_round` and `finish`.
class TeamReduction {
 public:
  TeamReduction(const Team& team, const GridSpec::Stage& stage, BodyEmitter& body);
  /// The shared memory that `end_round` needs for this stage. All stages may use the same.
  static std::int64_t scratch_bytes(const GridSpec& spec, const GridSpec::Stage& stage);

  /// What is carried from round to round.
  codegen::Values start() const;

  /// How many of a thread's vectors go into one state of `start_batch`.
  int batch_length() const;
  codegen::Values start_batch() const;
  /// Takes the values that the body has just computed.
  codegen::Values add(const codegen::Values& batch) const;
  /// Adds `own`, a batch of only the short line, to the one among `batches` that `line` belongs to.
  void add_short_line(std::span<codegen::Values> batches, const codegen::Values& own,
                      llvm::Value* line) const;
  /// Takes a round's batches. `reuses` says that an earlier round may still be reading `scratch`.
  codegen::Values end_round(const codegen::Values& carried,
                            std::span<const codegen::Values> batches, llvm::Value* scratch,
                            bool reuses) const;

  /// The result, in every thread of the team.
  llvm::Value* finish(const codegen::Values& carried) const;

 private:
  llvm::Value* merge(llvm::Value* a, llvm::Value* b) const;
  llvm::Value* merge_across(llvm::Value* value, int threads) const;
  llvm::Value* share(llvm::Value* value, int warps) const;
  llvm::Value* is_in_first_warp() const;

  const Team& team_;
  FunctionBuilder& fn_;
  codegen::Builder& b_;
  const GridSpec& spec_;
  const GridSpec::Stage& stage_;
  BodyEmitter& body_;
  bool is_order_free_;  ///< so each thread keeps one result, and `end_round` needs no other thread
};

}  // namespace ridgeline::cuda
