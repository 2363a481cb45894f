// Primitives as LLVM IR, at any vector width. Back ends add the loops, loads and stores.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <utility>

#include "codegen/half.h"
#include "ir/body.h"

namespace ridgeline::codegen {

/// Values are vectors, of one lane or more. In registers a bool is i1 and a half type is its bits.
class PrimitiveEmitter {
 public:
  /// Calls the back end's library for an approximate function of one or two vectors.
  using Library = std::function<Lanes(ir::Primitive, std::span<const Lanes>)>;

  /// What a back end does its own way. One that is null is done in the portable way.
  struct Overrides {
    /// Rounds float32 to the bits of float16 or bfloat16.
    Lanes (*narrow)(Lanes, DType) = nullptr;
    /// Divides vectors of uint64, with no divisor of zero.
    Lanes (*divide)(Lanes, Lanes) = nullptr;
  };

  PrimitiveEmitter(Builder& builder, bool converts_float16, Library library, Overrides overrides)
      : builder_(builder),
        converts_float16_(converts_float16),
        library_(std::move(library)),
        overrides_(overrides) {}

  /// The type of one element in memory.
  llvm::Type* stored_type(DType dtype) const;
  llvm::Value* from_stored(DType dtype, llvm::Value* value);
  llvm::Value* to_stored(DType dtype, llvm::Value* value);

  /// One lane from the low bits of a 64-bit word.
  llvm::Value* from_word(DType dtype, llvm::Value* word);

  /// Emits an `inst::Apply`. `input_dtype` and `low_bits` are those of the first input.
  llvm::Value* emit(const ir::Instruction& instruction, DType input_dtype,
                    std::span<llvm::Value* const> inputs, LowBits low_bits = LowBits::unknown);

  llvm::Value* cast(llvm::Value* value, DType from, DType to, LowBits low_bits = LowBits::unknown);

 private:
  Lanes on_floats(ir::Primitive primitive, std::span<const Lanes> inputs);
  Lanes on_integers(ir::Primitive primitive, DType dtype, std::span<const Lanes> inputs);
  Lanes divide_integers(DType dtype, Lanes dividend, Lanes divisor);
  llvm::Value* float_to_integer(llvm::Value* value, DType to);
  llvm::Value* widen_half(llvm::Value* bits, DType from);
  llvm::Value* narrow_to_half(llvm::Value* value, DType to, LowBits low_bits);

  Builder& builder_;
  bool converts_float16_;
  Library library_;
  Overrides overrides_;
  /// The float32 that a half type's bits stand for, where it is known, so that a chain need not
  /// pack it.
  std::map<std::pair<llvm::Value*, DType>, llvm::Value*> rounded_;
};

}  // namespace ridgeline::codegen
