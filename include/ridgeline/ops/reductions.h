// Reductions and normalisations.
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

namespace runtime {
inline std::pair<Tensor, Tensor> pair_of(const std::vector<Tensor>& two) {
  return {two[0], two[1]};
}
}  // namespace runtime

inline Tensor sum(const Tensor& x, Dimensions dims = {}, bool keepdim = false,
                  std::optional<DType> dtype = {}) {
  return runtime::op<"sum">()(x, dims, keepdim, dtype);
}
inline Tensor mean(const Tensor& x, Dimensions dims = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
  return runtime::op<"mean">()(x, dims, keepdim, dtype);
}
inline Tensor prod(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
  return runtime::op<"prod">()(x, dim, keepdim, dtype);
}
inline Tensor amax(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return runtime::op<"amax">()(x, dims, keepdim);
}
inline Tensor amin(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return runtime::op<"amin">()(x, dims, keepdim);
}
inline Tensor any(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return runtime::op<"any">()(x, dims, keepdim);
}
inline Tensor all(const Tensor& x, Dimensions dims = {}, bool keepdim = false) {
  return runtime::op<"all">()(x, dims, keepdim);
}
inline Tensor logsumexp(const Tensor& x, Dimensions dims, bool keepdim = false) {
  return runtime::op<"logsumexp">()(x, dims, keepdim);
}
inline Tensor vector_norm(const Tensor& x, Operand ord = 2, Dimensions dims = {},
                          bool keepdim = false) {
  return runtime::op<"vector_norm">()(x, ord, dims, keepdim);
}

inline Tensor max(const Tensor& x) { return runtime::op<"max">()(x); }
inline Tensor min(const Tensor& x) { return runtime::op<"min">()(x); }
/// The values, and the first index of each.
inline std::pair<Tensor, Tensor> max(const Tensor& x, std::int64_t dim, bool keepdim = false) {
  return runtime::pair_of(runtime::op<"max">().call_for_several(runtime::list(x, dim, keepdim)));
}
inline std::pair<Tensor, Tensor> min(const Tensor& x, std::int64_t dim, bool keepdim = false) {
  return runtime::pair_of(runtime::op<"min">().call_for_several(runtime::list(x, dim, keepdim)));
}
inline Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
  return runtime::op<"argmax">()(x, dim, keepdim);
}
inline Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
  return runtime::op<"argmin">()(x, dim, keepdim);
}

/// The divisor is the count less `correction`.
inline Tensor var(const Tensor& x, Dimensions dims = {}, Operand correction = 1,
                  bool keepdim = false) {
  return runtime::op<"var">()(x, dims, correction, keepdim);
}
/// PyTorch's `std`.
inline Tensor stddev(const Tensor& x, Dimensions dims = {}, Operand correction = 1,
                     bool keepdim = false) {
  return runtime::op<"std">()(x, dims, correction, keepdim);
}
inline std::pair<Tensor, Tensor> var_mean(const Tensor& x, Dimensions dims = {},
                                          Operand correction = 1, bool keepdim = false) {
  return runtime::pair_of(
      runtime::op<"var_mean">().call_for_several(runtime::list(x, dims, correction, keepdim)));
}

inline Tensor softmax(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return runtime::op<"softmax">()(x, dim, dtype);
}
inline Tensor log_softmax(const Tensor& x, std::int64_t dim, std::optional<DType> dtype = {}) {
  return runtime::op<"log_softmax">()(x, dim, dtype);
}
/// `weight` and `bias` are tensors or `std::nullopt`.
inline Tensor layer_norm(const Tensor& x, Ints normalized_shape, Argument weight = {},
                         Argument bias = {}, Operand eps = 1e-5) {
  return runtime::op<"layer_norm">()(x, normalized_shape, weight, bias, eps);
}
inline Tensor rms_norm(const Tensor& x, Ints normalized_shape, Argument weight = {},
                       Argument eps = {}) {
  return runtime::op<"rms_norm">()(x, normalized_shape, weight, eps);
}

}  // namespace ridgeline
