// Reductions, scans and normalisations.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "ridgeline/named_operator.h"

namespace ridgeline {

/// One dimension, or a borrowed list of them. The default is all.
class Dimensions : public Argument {
 public:
  Dimensions() = default;
  Dimensions(std::integral auto dim) : Argument(dim) {}
  Dimensions(const std::initializer_list<std::int64_t>& dims) : Argument(Ints(dims)) {}
  Dimensions(const std::vector<std::int64_t>& dims) : Argument(Ints(dims)) {}
};

namespace detail {
inline std::pair<Tensor, Tensor> pair_of(const std::vector<Tensor>& two) {
  return {two[0], two[1]};
}
}  // namespace detail

inline Tensor sum(const Tensor& x, Dimensions dims = {}, bool keepdim = false,
                  std::optional<DType> dtype = {}) {
  return detail::op<"sum">()(x, dims, keepdim, dtype);
}
inline Tensor mean(const Tensor& x, Dimensions dims = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
  return detail::op<"mean">()(x, dims, keepdim, dtype);
}
inline Tensor prod(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
  return detail::op<"prod">()(x, dim, keepdim, dtype);
}
inline Tensor amax(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return detail::op<"amax">()(x, dims, keepdim);
}
inline Tensor amin(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return detail::op<"amin">()(x, dims, keepdim);
}
inline Tensor any(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return detail::op<"any">()(x, dims, keepdim);
}
inline Tensor all(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return detail::op<"all">()(x, dims, keepdim);
}
inline Tensor logsumexp(const Tensor& x, Dimensions dims, bool keepdim = false) {
  return detail::op<"logsumexp">()(x, dims, keepdim);
}
inline Tensor vector_norm(const Tensor& x, Operand ord = 2, Dimensions dims = {},
                          bool keepdim = false) {
  return detail::op<"vector_norm">()(x, ord, dims, keepdim);
}

inline Tensor max(const Tensor& x) { return detail::op<"max">()(x); }
inline Tensor min(const Tensor& x) { return detail::op<"min">()(x); }
/// The values, and the first index of each.
inline std::pair<Tensor, Tensor> max(const Tensor& x, std::int64_t dim, bool keepdim = false) {
  return detail::pair_of(detail::op<"max">().call_for_several(detail::list(x, dim, keepdim)));
}
inline std::pair<Tensor, Tensor> min(const Tensor& x, std::int64_t dim, bool keepdim = false) {
  return detail::pair_of(detail::op<"min">().call_for_several(detail::list(x, dim, keepdim)));
}
inline Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
  return detail::op<"argmax">()(x, dim, keepdim);
}
inline Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
  return detail::op<"argmin">()(x, dim, keepdim);
}

/// The divisor is the count less `correction`.
inline Tensor var(const Tensor& x, Dimensions dims = {}, Operand correction = 1,
                  bool keepdim = false) {
  return detail::op<"var">()(x, dims, correction, keepdim);
}
/// PyTorch's `std`.
inline Tensor stddev(const Tensor& x, Dimensions dims = {}, Operand correction = 1,
                     bool keepdim = false) {
  return detail::op<"std">()(x, dims, correction, keepdim);
}
inline std::pair<Tensor, Tensor> var_mean(const Tensor& x, Dimensions dims = {},
                                          Operand correction = 1, bool keepdim = false) {
  return detail::pair_of(
      detail::op<"var_mean">().call_for_several(detail::list(x, dims, correction, keepdim)));
}

inline Tensor softmax(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return detail::op<"softmax">()(x, dim, dtype);
}
inline Tensor log_softmax(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return detail::op<"log_softmax">()(x, dim, dtype);
}
/// `weight` and `bias` are tensors or `std::nullopt`.
inline Tensor layer_norm(const Tensor& x, Ints normalized_shape, Argument weight = {},
                         Argument bias = {}, Operand eps = 1e-5) {
  return detail::op<"layer_norm">()(x, normalized_shape, weight, bias, eps);
}
inline Tensor rms_norm(const Tensor& x, Ints normalized_shape, Argument weight = {},
                       Argument eps = {}) {
  return detail::op<"rms_norm">()(x, normalized_shape, weight, eps);
}

inline Tensor cumsum(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return detail::op<"cumsum">()(x, dim, dtype);
}
inline Tensor cumprod(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return detail::op<"cumprod">()(x, dim, dtype);
}
// These also give the indices.
inline std::pair<Tensor, Tensor> cummax(const Tensor& x, std::int64_t dim) {
  return detail::pair_of(detail::op<"cummax">().call_for_several(detail::list(x, dim)));
}
inline std::pair<Tensor, Tensor> cummin(const Tensor& x, std::int64_t dim) {
  return detail::pair_of(detail::op<"cummin">().call_for_several(detail::list(x, dim)));
}
inline Tensor logcumsumexp(const Tensor& x, std::int64_t dim) {
  return detail::op<"logcumsumexp">()(x, dim);
}

}  // namespace ridgeline
