#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/plain.h"
#include "ridgeline/factories.h"
#include "ridgeline/lab/fuzzer.h"

namespace ridgeline::lab {
namespace {

std::int64_t times(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail<ValueError>("Fuzzer: a layout is too large: {} x {} overflows", a, b);
  }
  return product;
}

std::vector<std::int64_t> row_major_order(const FuzzedLayout& layout) {
  std::vector<std::int64_t> order(layout.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (layout.steps.size() != order.size() || !std::ranges::is_permutation(layout.order, order)) {
    fail<ValueError>("Fuzzer: steps {} and order {} do not fit sizes {}", to_string(layout.steps),
                     to_string(layout.order), to_string(layout.sizes));
  }
  return order;
}

std::vector<std::int64_t> dense_strides(Ints sizes, Ints order) {
  std::vector<std::int64_t> strides(sizes.size());
  std::int64_t stride = 1;
  for (std::size_t place = order.size(); place-- > 0;) {
    const std::int64_t dim = order[place];
    strides[dim] = stride;
    stride = times(stride, std::max<std::int64_t>(sizes[dim], 1));
  }
  return strides;
}

/// Whether two sets of strides put every element in the same place.
bool same_places(Ints sizes, Ints a, Ints b) {
  if (std::ranges::count(sizes, 0) > 0) return true;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1 && a[dim] != b[dim]) return false;
  }
  return true;
}

std::vector<std::int64_t> allocation_strides(const FuzzedLayout& layout) {
  const std::vector<std::int64_t> sizes = layout.allocation_sizes();
  const std::vector<std::int64_t> row_major = dense_strides(sizes, row_major_order(layout));
  const std::vector<std::int64_t> ordered = dense_strides(sizes, layout.order);
  // PyTorch keeps the strides that it has when an order moves no element.
  return same_places(sizes, row_major, ordered) ? row_major : ordered;
}

}  // namespace

std::int64_t FuzzedLayout::numel() const {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, times);
}

std::vector<std::int64_t> FuzzedLayout::allocation_sizes() const {
  std::vector<std::int64_t> allocation(sizes.size());
  for (const std::int64_t dim : row_major_order(*this)) {
    allocation[dim] = times(sizes[dim], steps[dim]);
  }
  return allocation;
}

std::vector<std::int64_t> FuzzedLayout::strides() const {
  std::vector<std::int64_t> strides = allocation_strides(*this);
  std::ranges::transform(strides, steps, strides.begin(), times);
  return strides;
}

bool FuzzedLayout::is_contiguous() const {
  return same_places(sizes, strides(), dense_strides(sizes, row_major_order(*this)));
}

Tensor FuzzedLayout::arrange(const Tensor& values) const {
  const std::vector<std::int64_t> allocation = allocation_sizes();
  if (values.sizes() != Ints(allocation)) {
    fail<ValueError>("Fuzzer: tensor \"{}\" needs values of shape {}, not {}", name,
                     to_string(allocation), to_string(values.sizes()));
  }
  Tensor tensor = empty_strided(allocation, allocation_strides(*this), dtype);
  core::plain_copy(tensor, values);
  for (std::int64_t dim = 0; dim < tensor.dim(); ++dim)
    tensor = tensor.slice(dim, {}, {}, steps[dim]);
  return tensor;
}

}  // namespace ridgeline::lab
