// Loops and branches that carry values.
#pragma once

#include <functional>

#include "codegen/vectors.h"

namespace ridgeline::codegen {

using Values = llvm::SmallVector<llvm::Value*, 2>;

/// Calls `emit` for i = begin, begin + step, ... while i < end, as signed integers. Each iteration
/// takes values from the one before. Returns the last one's.
Values fold(Builder& builder, llvm::Value* begin, llvm::Value* end, llvm::Value* step,
            const Values& initial, const std::function<Values(llvm::Value*, const Values&)>& emit);

/// The same for code that has no values.
inline void loop(Builder& builder, llvm::Value* begin, llvm::Value* end, llvm::Value* step,
                 const std::function<void(llvm::Value*)>& emit) {
  fold(builder, begin, end, step, {},
       [&](llvm::Value* i, const Values&) { return emit(i), Values(); });
}

/// Replaces the values by `step` of them for as long as `goes_on` of them gives true.
Values iterate(Builder& builder, const Values& initial,
               const std::function<llvm::Value*(const Values&)>& goes_on,
               const std::function<Values(const Values&)>& step);

/// LLVM puts the code of a rare branch out of the way.
enum class Likelihood : std::uint8_t { unknown, rare };

/// Runs the code of `emit` only if `condition` holds, and returns its values. Otherwise they are
/// those of `otherwise`, or poison where that has none. Null values stay null.
Values when(Builder& builder, llvm::Value* condition, const std::function<Values()>& emit,
            const Values& otherwise = {}, Likelihood likelihood = Likelihood::unknown);

/// The same for code that has no values.
inline void only_if(Builder& builder, llvm::Value* condition, const std::function<void()>& emit,
                    Likelihood likelihood = Likelihood::unknown) {
  when(builder, condition, [&] { return emit(), Values(); }, {}, likelihood);
}

}  // namespace ridgeline::codegen
