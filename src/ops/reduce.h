// Reducing a tensor over any of its dimensions, in an order that depends on its layout alone.
#pragma once

#include "core/promotion.h"
#include "ops/chunks.h"

namespace ridgeline::ops {

/// Float64 is summed with compensation. Narrower floats have bits to spare in float64.
constexpr Reduction sum_for(DType dtype) {
  return dtype == DType::float64 ? Reduction::compensated_sum : Reduction::sum;
}

/// The dtype in which the least or the greatest of `dtype` comes out.
inline DType selected_dtype(DType dtype) {
  return dtype == DType::bool_ ? DType::uint8 : core::compute_dtype(dtype);
}

/// What the reductions of one operator have in common. Their results keep the input's rank.
class Reducer {
 public:
  Reducer(Call& call, const TensorValue& input, DimSet dims);

  /// How many elements go into each result.
  std::int64_t count() const { return count_; }
  Number real_count() const { return {static_cast<double>(count_)}; }

  /// `values` has the input's shape, and is read as `dtype`. Sums and products come out as float64
  /// or int64.
  TensorValue reduce(Reduction kind, const TensorValue& values, DType dtype);

  TensorValue sum(const TensorValue& values, DType dtype) {
    return reduce(sum_for(dtype), values, dtype);
  }
  /// Writes the sum over the count to `target`, and returns that.
  TensorValue mean(const TensorValue& values, DType dtype, const TensorValue& target);

  /// The chunks of the input, unless one statement reduces it all. An operator that reduces twice
  /// can then do both to each chunk while that is cached, and so read memory once.
  std::optional<Chunks> first_of_several_steps() const;
  /// For what is left to do with one value for each of those chunks.
  Reducer for_rest(const TensorValue& per_chunk) const { return {call_, per_chunk, dims_}; }

  // New values of the input's shape, or of the results' shape, in the input's order in memory.
  TensorValue per_element(DType dtype);
  TensorValue per_result(DType dtype);

  /// The operator's own result, row-major, and a view of it that has the input's rank.
  struct Output {
    TensorValue result;
    TensorValue target;
  };
  Output output(DType dtype, bool keepdim);

 private:
  Dims result_sizes() const;

  Call& call_;
  Layout input_;
  DimSet dims_;
  std::int64_t count_ = 1;
};

}  // namespace ridgeline::ops
