// `inst::Draw`: Philox in registers. One output of Philox is 128 bits, or eight draws.
#pragma once

#include <array>

#include "codegen/vectors.h"
#include "core/philox.h"

namespace ridgeline::codegen {

/// The low and the high halves of core::random_bits, for vectors of i64.
std::array<llvm::Value*, 2> random_bits(Builder& builder, llvm::Value* seeds,
                                        llvm::Value* positions);

class DrawEmitter {
 public:
  /// Emits the key schedule of `seed`, an i64, so construct this outside the loops.
  /// `register_lanes` is how many i64 fill a vector register.
  DrawEmitter(Builder& builder, llvm::Value* seed, int register_lanes);

  /// The draws at `position`, an i64, and the `lanes - 1` after it. `lanes` is a power of two.
  llvm::Value* consecutive(llvm::Value* position, int lanes);

  /// The draws at a vector of positions. Each takes a whole Philox output, so eight times the work.
  llvm::Value* scattered(llvm::Value* positions);

 private:
  /// For each counter, its first four draws and its last four, each packed in an i64.
  struct Outputs {
    llvm::Value* low;
    llvm::Value* high;
  };
  using Keys = std::array<std::array<llvm::Value*, 2>, core::philox_rounds>;

  Outputs outputs_at(llvm::Value* positions);
  llvm::Value* outputs_from(llvm::Value* position, int count);
  llvm::Value* skip_draws(llvm::Value* words, llvm::Value* count, int wanted);

  Builder& builder_;
  int register_lanes_;
  Keys scalar_keys_{};
  Keys vector_keys_{};
};

}  // namespace ridgeline::codegen
