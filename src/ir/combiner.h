// How a reduction combines values, as small bodies that the interpreter and every back end run.
#pragma once

#include "ir/body.h"

namespace ridgeline::ir {

/// All its values have one dtype. A partial result has a state of one or more of them.
struct Combiner {
  /// A body that reads `inst::Parameter`, and the positions in it of its results.
  struct Function {
    Body body;
    std::vector<std::int32_t> results;
  };

  /// Each part of the state starts as this, and an update with it changes nothing.
  Scalar identity;
  Function update;  ///< (state..., value) to the next state
  Function finish;  ///< (state...) to a partial result
  Function merge;   ///< two partial results to one

  std::size_t state_size() const { return update.results.size(); }
};

Combiner combiner_for(Reduction reduction, DType dtype);

/// Whether values in any order give the same bits, apart from which NaN.
inline bool is_order_free(Reduction reduction, DType dtype) {
  return !is_floating_point(dtype) || reduction == Reduction::peak;
}

/// Whether values in one order give the same bits however they are bracketed. Of two zeros, a
/// minimum or a maximum keeps the first.
inline bool is_associative(Reduction reduction, DType dtype) {
  return is_order_free(reduction, dtype) || reduction == Reduction::minimum ||
         reduction == Reduction::maximum;
}

}  // namespace ridgeline::ir
