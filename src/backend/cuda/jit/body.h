// A body's instructions in one thread. Loading is apart from computing, so that a nest can start
// several loads before it waits for the first.
#pragma once

#include <map>

#include "backend/cuda/jit/function.h"
#include "codegen/draws.h"
#include "codegen/primitives.h"

namespace ridgeline::cuda {

/// For each operand, its elements as they came from memory; null for one that is not loaded.
using Loaded = codegen::Values;

class BodyEmitter {
 public:
  /// Emits what is the same for all elements.
  explicit BodyEmitter(Frame& frame);

  llvm::Value* load(std::size_t operand, llvm::Value* offset, int lanes);
  void store(std::size_t operand, llvm::Value* offset, llvm::Value* stored);

  /// Every input that is not staged.
  Loaded load_inputs(const Offsets& offsets, int lanes);

  /// Computes and stores. Returns the value of the first store, which in a reduction is left to the
  /// caller.
  llvm::Value* compute(const Offsets& offsets, const Loaded& loaded, int lanes);

  codegen::PrimitiveEmitter& primitives() { return primitives_; }

 private:
  llvm::Value* address(std::size_t operand, llvm::Value* offset, int lane = 0);
  bool is_one_access(std::size_t operand, int lanes) const;
  llvm::Value* unpack(std::size_t operand, llvm::Value* words, int lanes);
  llvm::Value* emit_counter(const ir::Instruction& instruction, llvm::Value* offset, int lanes);
  void emit_check(const ir::Instruction& check, llvm::Value* value);

  Frame& frame_;
  codegen::Builder& b_;
  const GridSpec& spec_;
  codegen::PrimitiveEmitter primitives_;
  std::map<std::int32_t, codegen::DrawEmitter> draws_;  ///< by the instruction that is their seed
};

}  // namespace ridgeline::cuda
