// What every generated function is built on: its parameters, counted loops and memory accesses.
#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/jit/target.h"
#include "backend/cpu/plan/loop_plan.h"
#include "codegen/control.h"

namespace ridgeline::cpu {

/// A function with the signature of `DirectCall::Function`, while it is being emitted.
struct FunctionBuilder {
  /// Strides are in bytes. A counted operand's address is its count, and is never followed.
  struct Operand {
    llvm::Value* address;
    llvm::Value* row_stride;
    llvm::Value* column_stride;
    // Null unless it is indexed.
    llvm::Value* index_size = nullptr;
    llvm::Value* index_stride = nullptr;
  };

  FunctionBuilder(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec,
                  const Target& target);

  /// Calls `emit(i)` for i = begin, begin + step, ... while i < end.
  void loop(llvm::Value* begin, llvm::Value* end, int step,
            const std::function<void(llvm::Value*)>& emit) {
    codegen::loop(builder, begin, end, constant(step), emit);
  }

  /// The same, where each iteration takes values from the one before. Returns the last one's.
  codegen::Values fold(
      llvm::Value* begin, llvm::Value* end, int step, const codegen::Values& initial,
      const std::function<codegen::Values(llvm::Value*, const codegen::Values&)>& emit) {
    return codegen::fold(builder, begin, end, constant(step), initial, emit);
  }

  /// Emits an if-else.
  void branch(llvm::Value* condition, const std::function<void()>& if_true,
              const std::function<void()>& if_false);

  llvm::Value* constant(std::int64_t value) { return builder.getInt64(value); }
  llvm::Value* word_address(std::size_t word) {
    return builder.CreateConstGEP1_64(builder.getInt64Ty(), words, word);
  }
  llvm::Value* min(llvm::Value* a, llvm::Value* b);
  /// pointer + index * stride
  llvm::Value* advance(llvm::Value* pointer, llvm::Value* index, llvm::Value* stride);

  /// `pointer` moved by `count` of the type's elements.
  llvm::Value* moved(llvm::Value* pointer, llvm::Type* type, std::int64_t count) {
    return builder.CreatePtrAdd(pointer, constant(count * type->getScalarSizeInBits() / 8));
  }

  /// `lanes` elements from `pointer` on. Only bytes between the first and the last are touched, and
  /// none need be aligned. `stride` is in bytes, and counts only for StrideKind::any.
  llvm::Value* load(llvm::Type* element, int lanes, llvm::Value* pointer,
                    StrideKind stride_kind = StrideKind::unit, llvm::Value* stride = nullptr);
  /// Lane i is element `source(i)` of the `span` from `pointer` on, by way of whole vectors.
  llvm::Value* pick(llvm::Type* element, int lanes, llvm::Value* pointer, int span,
                    const std::function<int(int)>& source);
  void prefetch(llvm::Value* pointer);
  /// Takes from the prefetch queue, if there is one, in return for writing so many bytes.
  void prefetch_queued(std::int64_t written_bytes);
  void store(llvm::Value* value, llvm::Value* pointer, StrideKind stride_kind = StrideKind::unit,
             llvm::Value* stride = nullptr);
  /// A non-temporal store. `pointer` must have the alignment.
  void stream(llvm::Value* value, llvm::Value* pointer, int alignment);

  const CodeSpec& spec;
  const Target& target;
  codegen::Builder builder;
  llvm::Function* function;
  std::vector<Operand> operands;
  llvm::Value* cursor = nullptr;        ///< points to a PrefetchCursor
  llvm::Value* to_next_tile = nullptr;  ///< as read from the cursor
  llvm::Value* words;
  llvm::Value* rows;
  llvm::Value* columns;
};

// One for each kind of nest. Each emits the whole of the function but its return.
void emit(FunctionBuilder& fn, nest::Pointwise kind);
void emit(FunctionBuilder& fn, nest::ReduceRows kind);
void emit(FunctionBuilder& fn, nest::ReduceColumns kind);
void emit(FunctionBuilder& fn, nest::ScanColumns kind);
void emit(FunctionBuilder& fn, nest::Transpose kind);
void emit(FunctionBuilder& fn, nest::Interleave kind);
void emit(FunctionBuilder& fn, nest::Pack kind);
void emit(FunctionBuilder& fn, nest::Drain kind);

}  // namespace ridgeline::cpu
