// A body's instructions in one thread. Loading is apart from computing, so that a thread can start
// several loads before it waits for the first.
#pragma once

#include "backend/cuda/jit/function.h"
#include "codegen/body.h"

namespace ridgeline::cuda {

/// For each operand, its elements as they came from memory; null for one that is not loaded.
using Loaded = codegen::Values;

class BodyEmitter final : public codegen::BodyEmitter {
 public:
  /// Emits what is the same for all elements. Checks fail only where `active` holds, if it is
  /// given.
  explicit BodyEmitter(FunctionBuilder& fn, std::size_t stage = 0, llvm::Value* active = nullptr);

  llvm::Value* address(std::size_t operand, llvm::Value* offset, int lane = 0);
  // These two move elements as they lie in memory, where a dense vector's are packed in words.
  llvm::Value* load_at(std::size_t operand, llvm::Value* offset, int lanes);
  void store_at(std::size_t operand, llvm::Value* offset, llvm::Value* packed, int lanes);
  /// Gives a vector the form that `store_at` takes.
  llvm::Value* pack(std::size_t operand, llvm::Value* stored);

  /// Emits what needs only the operands that are fixed along a row, which `loaded` has one lane of.
  /// The body leaves that out from then on.
  void start_row(const Offsets& offsets, const Loaded& loaded);

  /// Every input that is not staged.
  Loaded load_inputs(const Offsets& offsets, int lanes);

  /// Runs the body on what was loaded. Returns what it would store, in the same form.
  Loaded evaluate(const Offsets& offsets, const Loaded& loaded, int lanes);
  /// The same, with the stores.
  void compute(const Offsets& offsets, const Loaded& loaded, int lanes);

 private:
  llvm::Value* load(std::size_t operand, int lanes) override;
  void store(std::size_t operand, llvm::Value* value) override;
  llvm::Value* gather(std::size_t operand, llvm::Value* indices, int lanes) override;
  void scatter(llvm::Value* indices, llvm::Value* values) override;
  llvm::Value* counts(std::size_t operand, int lanes) override;
  llvm::Value* first_of_consecutive(std::size_t operand, int lanes) override {
    return is_one_access(operand, lanes) ? count(operand, 0) : nullptr;
  }
  llvm::Value* read_word(std::size_t word) override { return fn_.words[word]; }
  void report(std::size_t word, Failures failures) override;

  llvm::Value* count(std::size_t operand, int lane);
  llvm::Value* indexed_address(std::size_t operand, llvm::Value* index, int lane);
  bool is_one_access(std::size_t operand, int lanes) const;

  FunctionBuilder& fn_;
  const GridSpec& spec_;
  llvm::Value* active_;
  std::vector<bool> varies_;  ///< of each instruction: whether `evaluate` emits it
  Offsets offsets_;           ///< of the elements being computed
  Loaded loaded_;
  Loaded stored_;
};

}  // namespace ridgeline::cuda
