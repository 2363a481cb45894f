// Small helpers for LLVM's fixed vectors.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IRBuilder.h>

namespace ridgeline::codegen {

using Builder = llvm::IRBuilder<>;

inline llvm::BasicBlock* new_block(Builder& builder) {
  return llvm::BasicBlock::Create(builder.getContext(), "", builder.GetInsertBlock()->getParent());
}

inline int lanes_of(const llvm::Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

inline llvm::Type* vector_of(llvm::Type* element, int lanes) {
  return llvm::FixedVectorType::get(element, lanes);
}

/// Lane i of the result is lane `source(i)` of `a` and `b` laid end to end; -1 leaves it undefined.
template <class Source>
llvm::Value* shuffle(Builder& builder, llvm::Value* a, llvm::Value* b, int lanes,
                     const Source& source) {
  llvm::SmallVector<int, 64> mask;
  for (int i = 0; i < lanes; ++i) mask.push_back(source(i));
  return builder.CreateShuffleVector(a, b != nullptr ? b : llvm::PoisonValue::get(a->getType()),
                                     mask);
}

/// `vector` cut or repeated to `lanes` lanes.
inline llvm::Value* resize(Builder& builder, llvm::Value* vector, int lanes) {
  const int have = lanes_of(vector);
  if (have == lanes) return vector;
  return shuffle(builder, vector, nullptr, lanes, [&](int i) { return i % have; });
}

/// `count` lanes from `first` on.
inline llvm::Value* part_of(Builder& builder, llvm::Value* vector, int first, int count) {
  return shuffle(builder, vector, nullptr, count, [&](int i) { return first + i; });
}

/// The vector of `element(0)`, `element(1)` and so on. Constants give a constant.
inline llvm::Value* from_lanes(Builder& builder, int lanes,
                               const std::function<llvm::Value*(int)>& element) {
  llvm::Value* vector = nullptr;
  for (int lane = 0; lane < lanes; ++lane) {
    llvm::Value* const value = element(lane);
    if (lane == 0) vector = llvm::PoisonValue::get(vector_of(value->getType(), lanes));
    vector = builder.CreateInsertElement(vector, value, lane);
  }
  return vector;
}

/// The constant 0, step, 2 * step, ...
inline llvm::Value* ramp(Builder& builder, int bits, int lanes, std::uint64_t step = 1) {
  return from_lanes(builder, lanes, [&](int lane) { return builder.getIntN(bits, lane * step); });
}

}  // namespace ridgeline::codegen
