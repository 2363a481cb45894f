// Padding, sliding, pooling and resizing. NamedOperator has the other options.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "ridgeline/ops/reductions.h"

namespace ridgeline {

/// `amounts` has a pair for each of the last dimensions, from the last one back.
inline Tensor pad(const Tensor& x, Ints amounts, std::string_view mode = "constant",
                  std::optional<Scalar> value = {}) {
  return detail::op<"pad">()(x, amounts, mode, value);
}
inline Tensor roll(const Tensor& x, Dimensions shifts, Dimensions dims = {}) {
  return detail::op<"roll">()(x, shifts, dims);
}
inline Tensor diff(const Tensor& x, std::int64_t n = 1, std::int64_t dim = -1) {
  return detail::op<"diff">()(x, n, dim);
}
inline Tensor unfold(const Tensor& x, std::int64_t dim, std::int64_t size, std::int64_t step) {
  return detail::op<"unfold">()(x, dim, size, step);
}

// A size is one int for all dimensions, or has one for each. The stride is by default the size.
inline Tensor max_pool1d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"max_pool1d">()(x, size, stride, padding);
}
inline Tensor max_pool2d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"max_pool2d">()(x, size, stride, padding);
}
inline Tensor max_pool3d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"max_pool3d">()(x, size, stride, padding);
}
inline Tensor avg_pool1d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"avg_pool1d">()(x, size, stride, padding);
}
inline Tensor avg_pool2d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"avg_pool2d">()(x, size, stride, padding);
}
inline Tensor avg_pool3d(const Tensor& x, Dimensions size, Dimensions stride = {},
                         Dimensions padding = 0) {
  return detail::op<"avg_pool3d">()(x, size, stride, padding);
}
inline Tensor adaptive_avg_pool1d(const Tensor& x, Dimensions output_size) {
  return detail::op<"adaptive_avg_pool1d">()(x, output_size);
}
inline Tensor adaptive_avg_pool2d(const Tensor& x, Dimensions output_size) {
  return detail::op<"adaptive_avg_pool2d">()(x, output_size);
}
inline Tensor adaptive_avg_pool3d(const Tensor& x, Dimensions output_size) {
  return detail::op<"adaptive_avg_pool3d">()(x, output_size);
}
// These also give the indices.
inline std::pair<Tensor, Tensor> adaptive_max_pool1d(const Tensor& x, Dimensions output_size) {
  return detail::pair_of(
      detail::op<"adaptive_max_pool1d">().call_for_several(detail::list(x, output_size)));
}
inline std::pair<Tensor, Tensor> adaptive_max_pool2d(const Tensor& x, Dimensions output_size) {
  return detail::pair_of(
      detail::op<"adaptive_max_pool2d">().call_for_several(detail::list(x, output_size)));
}
inline std::pair<Tensor, Tensor> adaptive_max_pool3d(const Tensor& x, Dimensions output_size) {
  return detail::pair_of(
      detail::op<"adaptive_max_pool3d">().call_for_several(detail::list(x, output_size)));
}

inline Tensor interpolate(const Tensor& x, Dimensions size, std::string_view mode = "nearest",
                          std::optional<bool> align_corners = {}) {
  return detail::op<"interpolate">()(x, size, std::nullopt, mode, align_corners);
}

}  // namespace ridgeline
