// Conversions between vectors of float32 and of half types' bits. Left to LLVM, those that the
// processor lacks would become a library call for each lane.
#pragma once

#include "codegen/vectors.h"

namespace ridgeline::codegen {

llvm::Value* widen_bfloat16(Builder& builder, llvm::Value* bits);

struct Bfloat16 {
  llvm::Value* bits;
  llvm::Value* as_float;
};
Bfloat16 narrow_to_bfloat16(Builder& builder, llvm::Value* value);

/// `native` says that the processor has an instruction for it.
llvm::Value* widen_float16(Builder& builder, llvm::Value* bits, bool native);
llvm::Value* narrow_to_float16(Builder& builder, llvm::Value* value, bool native);

}  // namespace ridgeline::codegen
