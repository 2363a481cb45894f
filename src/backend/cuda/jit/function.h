// What every CUDA kernel is built on: its parameters, its place in the grid, and its operands'
// offsets.
#pragma once

#include <functional>

#include "backend/cuda/jit/compiler.h"
#include "codegen/control.h"

namespace ridgeline::cuda {

inline constexpr unsigned global_space = 1;
inline constexpr unsigned shared_space = 3;

/// Each operand's distance from its address, in elements.
using Offsets = llvm::SmallVector<llvm::Value*, 8>;

/// A CUDA kernel while it is being emitted. Indices have 32 bits unless the spec is wide.
struct FunctionBuilder {
  FunctionBuilder(llvm::Module& module, const GridSpec& spec);

  llvm::Value* parameter(std::size_t position) const { return function->getArg(position); }
  llvm::Value* index_parameter(std::size_t i) {
    return builder.CreateTrunc(parameter(i), index_type);
  }
  llvm::Value* constant(std::int64_t n) const {
    return llvm::ConstantInt::getSigned(index_type, n);
  }
  llvm::Value* column_stride(std::size_t k);

  /// An array of this many bytes that the thread block shares, aligned for any access.
  llvm::Value* shared_memory(std::int64_t bytes);
  /// Waits for all threads of the thread block, and for what they wrote.
  void barrier();
  /// Ends all work in the context, as CUDA's `assert` does. The driver prints `message`.
  void fail_assertion(const char* message);

  /// Of this thread block's items.
  llvm::Value* first_item() {
    return builder.CreateMul(thread_block, constant(spec.items_per_block()));
  }
  /// An item's index along each dimension.
  codegen::Values coordinates(llvm::Value* item);
  Offsets offsets_at(const codegen::Values& coordinates);
  /// `rows` may be null.
  Offsets moved(Offsets offsets, llvm::Value* columns, llvm::Value* rows = nullptr);

  const GridSpec& spec;
  const GridParameters at;
  codegen::Builder builder;
  llvm::IntegerType* index_type;
  llvm::Function* function;
  llvm::Value* thread;  ///< within the thread block
  llvm::Value* thread_block;
  llvm::Value* items;
  llvm::Value* columns;
  codegen::Values words;
};

// One for each kind of grid. Each emits the whole of the CUDA kernel but its return.
void emit_flat(FunctionBuilder& fn);
void emit_transposed(FunctionBuilder& fn);
void emit_rows(FunctionBuilder& fn);
void emit_sequential(FunctionBuilder& fn);

}  // namespace ridgeline::cuda
