// Sums and maxima over windows that slide along a tensor's last dimensions.
#pragma once

#include <vector>

#include "ops/call.h"

namespace ridgeline::ops {

/// The windows along one dimension.
struct Windows {
  /// Windows that cover the input evenly. They are regular if that leaves no remainder, or one
  /// of 1.
  static Windows adaptive(std::int64_t input, std::int64_t count);

  /// The first index of window `at`, which is negative in the padding, and the one after its last.
  std::pair<Element, Element> range(StatementBuilder& statement, Element at) const;
  /// The first window that holds the input's index `at`, and the one after the last. Requires a
  /// dilation of 1.
  std::pair<Element, Element> holders(StatementBuilder& statement, Element at) const;

  std::int64_t input;  ///< its size along the dimension
  std::int64_t count;
  std::int64_t size;  ///< of the largest window
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  bool is_regular = true;  ///< otherwise `input` and `count` alone place the windows
};

/// One for each of a tensor's last dimensions.
using WindowGrid = std::vector<Windows>;

/// The input's sizes, with the windows' counts as the last ones.
Dims pooled_sizes(const Dims& input, const WindowGrid& grid);

// The results below have the dtype that computes, and the input's order in memory.

/// The padding counts as zeros.
TensorValue sum_windows(Call& call, const TensorValue& input, const WindowGrid& grid);

/// For each element of the input, the sum of `values` over the windows that hold it.
TensorValue spread_windows(Call& call, const TensorValue& values, const WindowGrid& grid);

struct Maxima {
  TensorValue values;
  /// Of the first greatest element, or the last NaN, in row-major order over the last dimensions.
  TensorValue indices;
};
Maxima max_windows(Call& call, const TensorValue& input, const WindowGrid& grid);

}  // namespace ridgeline::ops
