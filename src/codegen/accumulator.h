// The arithmetic of a reduction. Back ends supply the order, which ir::Reduction gives.
#pragma once

#include "codegen/control.h"
#include "codegen/primitives.h"

namespace ridgeline::codegen {

class Accumulator {
 public:
  /// The partial results, and for a compensated sum their errors.
  using Partials = Values;

  /// Reduces what `body` stores to operand 0, which has `dtype`.
  Accumulator(Builder& builder, PrimitiveEmitter& primitives, ir::Reduction reduction,
              const ir::Body& body, DType dtype);

  DType value_dtype() const { return value_dtype_; }
  llvm::Value* identity(DType dtype, int lanes);
  Partials start(int lanes);
  Partials add(const Partials& partials, llvm::Value* values);
  llvm::Value* finish(const Partials& partials);
  /// Of finished partial results.
  llvm::Value* combine(llvm::Value* a, llvm::Value* b);

 private:
  Builder& builder_;
  PrimitiveEmitter& primitives_;
  ir::Reduction reduction_;
  DType dtype_;
  DType value_dtype_{};
};

}  // namespace ridgeline::codegen
