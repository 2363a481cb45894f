#include "suites/plain_add.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "core/plain.h"
#include "ridgeline/factories.h"

namespace ridgeline::benchmarks {
namespace {

Tensor row_major_copy(const Tensor& tensor, Ints sizes, DType dtype) {
  Tensor copy = empty(sizes, dtype);
  core::plain_copy(copy, tensor.expand(sizes));
  return copy;
}

template <class T>
void accumulate(const Tensor& sum, const Tensor& addend) {
  T* const first = static_cast<T*>(sum.data());
  std::transform(first, first + sum.numel(), static_cast<T*>(addend.data()), first, std::plus<T>());
}

}  // namespace

Tensor plain_add(const Tensor& a, const Tensor& b) {
  std::vector<std::int64_t> sizes(a.dim());
  std::ranges::transform(a.sizes(), b.sizes(), sizes.begin(), std::ranges::max);
  const DType dtype = itemsize(a.dtype()) >= itemsize(b.dtype()) ? a.dtype() : b.dtype();
  Tensor sum = row_major_copy(a, sizes, dtype);
  const Tensor addend = row_major_copy(b, sizes, dtype);
  // Unsigned sums wrap as the signed ones must.
  if (dtype == DType::int8) accumulate<std::uint8_t>(sum, addend);
  if (dtype == DType::int32) accumulate<std::uint32_t>(sum, addend);
  if (dtype == DType::float32) accumulate<float>(sum, addend);
  return sum;
}

}  // namespace ridgeline::benchmarks
