// A body's instructions at one place in a nest. The nest decides which places, and in which order.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "backend/cpu/jit/function.h"
#include "codegen/draws.h"
#include "codegen/primitives.h"

namespace ridgeline::cpu {

/// Some neighbouring columns of a row.
struct Step {
  llvm::Value* column;
  int lanes;
  bool streaming = false;
  llvm::Value* done = nullptr;  ///< how many leading lanes hold their results already
};

class BodyEmitter {
 public:
  /// Emits what is the same for all elements.
  BodyEmitter(Frame& frame, const CodeSpec& spec, const Target& target);

  /// Emits what is the same along a row.
  void start_row(llvm::Value* row);

  /// Emits the rest, for the current row. Returns the value of the first store, which in a
  /// reduction is left to the caller.
  llvm::Value* emit_step(const Step& step);

  /// Emits steps that cover the columns: several vectors a turn, and then single vectors, of which
  /// the last is drawn back to end on the last column. There must be a vector's worth.
  void in_vectors(const std::function<void(const Step&)>& emit);

  /// Runs `emit` on single elements if there are fewer columns than lanes, and else `otherwise`.
  void unless_narrow(const std::function<void(const Step&)>& emit,
                     const std::function<void()>& otherwise);

  /// Of an operand's element in the current row.
  llvm::Value* address(std::size_t operand, llvm::Value* column, bool counter = false);
  int main_lanes() const { return spec_.lanes * spec_.unroll; }
  int stream_alignment(DType dtype) const;
  /// Which lanes of the step are done, as a vector of i1 that suits elements of `dtype`.
  llvm::Value* done_lanes(const Step& step, DType dtype);
  codegen::PrimitiveEmitter& primitives() { return primitives_; }

 private:
  /// How often an instruction's value changes, and so where it is emitted.
  enum class Varies : std::uint8_t { never, by_row, by_column };

  Varies classify(const ir::Instruction& instruction) const;
  void emit_hoisted(Varies level);
  llvm::Value* input(std::int32_t position, int lanes);
  llvm::Value* load_stored(std::size_t operand, const Step& step);
  llvm::Value* number_address(const ir::Instruction& instruction);
  llvm::Value* emit_counter(const ir::Instruction& instruction, const Step& step);
  llvm::Value* emit_nonzero(const ir::Instruction& check, const Step& step);
  void emit_prefetch(const ir::Instruction& access, const Step& step, int ahead);
  void emit_store(const ir::Instruction& store, const Step& step);
  llvm::Value* emit_instruction(const ir::Instruction& instruction, const Step& step);

  Frame& frame_;
  codegen::Builder& b_;
  const CodeSpec& spec_;
  const Target& target_;
  codegen::PrimitiveEmitter primitives_;
  std::map<std::int32_t, codegen::DrawEmitter> draws_;  ///< by the instruction that is their seed
  std::vector<Varies> varies_;
  std::vector<llvm::Value*> values_;
  std::vector<llvm::Value*> splats_;
  std::vector<llvm::Value*> row_;  ///< each operand's address at the start of the current row
};

}  // namespace ridgeline::cpu
