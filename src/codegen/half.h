// Conversions between vectors of float32 and of half types' bits. Left to LLVM, those that the
// processor lacks would become a library call for each lane.
#pragma once

#include "codegen/lanes.h"
#include "ridgeline/dtype.h"

namespace ridgeline::codegen {

Lanes widen_bfloat16(Lanes bits);

struct Bfloat16 {
  llvm::Value* bits;
  llvm::Value* as_float;
};
Bfloat16 narrow_to_bfloat16(Lanes x);

/// `native` says that the processor has an instruction for it.
Lanes widen_float16(Lanes bits, bool native);
Lanes narrow_to_float16(Lanes x, bool native);

Lanes widen_float8(Lanes bits, DType dtype, bool converts_float16);
Lanes narrow_to_float8(Lanes x, DType dtype);

}  // namespace ridgeline::codegen
