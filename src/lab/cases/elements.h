// Where a tensor's elements lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/plain.h"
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

bool overlaps_any(const Tensor& tensor, std::span<const Tensor> others);

bool is_same_view(const Tensor& a, const Tensor& b);

/// Whether two tensors on the CPU have the same strides and the same bytes, gaps included.
bool have_same_bytes(const Tensor& a, const Tensor& b);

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

/// Calls `visit(a_element, b_element)` with the addresses of each such pair.
void for_each_pair(const Tensor& a, const Tensor& b, const auto& visit) {
  for_each_run(a, b, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.length; ++i)
      visit(run.a + i * run.a_step, run.b + i * run.b_step);
  });
}

/// Calls `visit(value)` with each element as a double.
void for_each_value(const Tensor& tensor, const auto& visit) {
  for_each_pair(tensor, tensor,
                [&, dtype = tensor.dtype()](std::byte* element, std::byte* /*same*/) {
                  visit(core::load(dtype, element).to_double());
                });
}

/// A view of some thousands of elements, spread evenly over the tensor.
Tensor sample_of(Tensor tensor);

}  // namespace ridgeline::lab
