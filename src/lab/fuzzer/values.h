// The values that `torch.rand` and `torch.randint` give on the CPU, from any place in their stream.
#pragma once

#include <cstdint>
#include <mutex>
#include <random>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::lab::detail {

class ValueStream {
 public:
  explicit ValueStream(std::uint32_t seed) : checkpoints_{std::mt19937(seed)} {}

  static std::uint64_t words_for_element(DType dtype) { return dtype == DType::float64 ? 2 : 1; }

  /// Row-major values that start `offset` words into the stream. Their own dtype may be another,
  /// from which conversion to `dtype` gives PyTorch's values.
  Tensor draw(std::uint64_t offset, Ints sizes, DType dtype);

 private:
  std::mt19937 engine_at(std::uint64_t offset);

  std::mutex mutex_;
  /// The engine at even intervals, so that no replay walks far twice.
  std::vector<std::mt19937> checkpoints_;
};

}  // namespace ridgeline::lab::detail
