// What every generated function is built on: its parameters, counted loops and memory accesses.
#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/jit/target.h"
#include "backend/cpu/plan/loop_plan.h"
#include "codegen/control.h"

namespace ridgeline::cpu {

/// A function with the signature of `LoopFunction`, while it is being emitted.
struct Frame {
  /// Strides are in bytes. A counter's address is its position, and is never followed.
  struct Operand {
    llvm::Value* address;
    llvm::Value* row_stride;
    llvm::Value* column_stride;
  };

  Frame(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec);

  /// Calls `body(i)` for i = begin, begin + step, ... while i < end.
  void loop(llvm::Value* begin, llvm::Value* end, int step,
            const std::function<void(llvm::Value*)>& body);

  /// The same, where each turn takes values from the one before. Returns the last turn's.
  codegen::Values fold(
      llvm::Value* begin, llvm::Value* end, int step, const codegen::Values& initial,
      const std::function<codegen::Values(llvm::Value*, const codegen::Values&)>& body) {
    return codegen::fold(builder, begin, end, constant(step), initial, body);
  }

  /// Emits one of two pieces of code, which join afterwards.
  void branch(llvm::Value* condition, const std::function<void()>& if_true,
              const std::function<void()>& if_false);

  llvm::Value* constant(std::int64_t value) { return builder.getInt64(value); }
  llvm::Value* min(llvm::Value* a, llvm::Value* b);
  /// pointer + index * stride
  llvm::Value* advance(llvm::Value* pointer, llvm::Value* index, llvm::Value* stride);

  /// `lanes` elements from `pointer` on. Only bytes between the first and the last are touched, and
  /// none need be aligned. `stride` is in bytes, and counts only for Stepping::any.
  llvm::Value* load(llvm::Type* element, int lanes, llvm::Value* pointer,
                    Stepping stepping = Stepping::unit, llvm::Value* stride = nullptr);
  /// Lane i is element `source(i)` of the `span` from `pointer` on, by way of whole vectors.
  llvm::Value* pick(llvm::Type* element, int lanes, llvm::Value* pointer, int span,
                    const std::function<int(int)>& source);
  void prefetch(llvm::Value* pointer);
  void store(llvm::Value* value, llvm::Value* pointer, Stepping stepping = Stepping::unit,
             llvm::Value* stride = nullptr);
  /// A store that bypasses the caches. `pointer` must have the alignment.
  void stream(llvm::Value* value, llvm::Value* pointer, int alignment);

  codegen::Builder builder;
  llvm::Function* function;
  std::vector<Operand> operands;
  llvm::Value* numbers;
  llvm::Value* rows;
  llvm::Value* columns;
};

// One for each kind of nest. Each emits the whole of the function but its return.
void emit_rows(Frame& frame, const CodeSpec& spec, const Target& target);
void emit_reduce(Frame& frame, const CodeSpec& spec, const Target& target);
void emit_transpose(Frame& frame, const CodeSpec& spec);
void emit_pack(Frame& frame, const CodeSpec& spec);
void emit_interleave(Frame& frame, const CodeSpec& spec);

}  // namespace ridgeline::cpu
