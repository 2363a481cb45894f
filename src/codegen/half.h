// Conversions between vectors of float32 and of half types' bits. Left to LLVM, those that the
// processor lacks would become a library call for each lane.
#pragma once

#include "codegen/lanes.h"
#include "ir/body.h"
#include "ridgeline/dtype.h"

namespace ridgeline::codegen {

/// What is known of the 16 bits of a float32 that bfloat16 lacks. The more, the less it takes to
/// round them off.
enum class LowBits : std::uint8_t { unknown, zero_in_nan, zero };

/// For each instruction. It assumes that run-time numbers go through `with_short_nan`.
std::vector<LowBits> low_bits_of(const ir::Body& body);
/// The same float32, but a NaN keeps only the bits that bfloat16 has.
Lanes with_short_nan(Lanes x);

Lanes widen_bfloat16(Lanes bits);

struct Bfloat16 {
  llvm::Value* bits;
  llvm::Value* as_float;
};
Bfloat16 narrow_to_bfloat16(Lanes x, LowBits low_bits);

/// `native` says that the processor has an instruction for it.
Lanes widen_float16(Lanes bits, bool native);
Lanes narrow_to_float16(Lanes x, bool native);

Lanes widen_float8(Lanes bits, DType dtype, bool converts_float16);
Lanes narrow_to_float8(Lanes x, DType dtype);

}  // namespace ridgeline::codegen
