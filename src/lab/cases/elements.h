// Where a tensor's elements lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// From the lowest byte of a tensor's elements to just past the highest.
struct Footprint {
  std::byte* begin = nullptr;
  std::byte* end = nullptr;

  std::int64_t bytes() const { return end - begin; }
  bool overlaps(Footprint other) const {
    return bytes() > 0 && other.bytes() > 0 && begin < other.end && other.begin < end;
  }
};

Footprint footprint_of(const Tensor& tensor);

bool is_same_view(const Tensor& a, const Tensor& b);

/// Elements of two tensors that are consecutive in row-major order. Steps are in bytes.
struct Run {
  std::int64_t first_index = 0;
  std::int64_t length = 0;
  std::byte* a = nullptr;
  std::byte* b = nullptr;
  std::int64_t a_step = 0;
  std::int64_t b_step = 0;
};

/// Visits all elements of two tensors of one size and dtype, in runs as long as the strides allow.
void for_each_run(const Tensor& a, const Tensor& b, const std::function<void(const Run&)>& visit);

}  // namespace ridgeline::lab
