// Reading and writing at the indices that a tensor holds. An index out of range is an IndexError.
//
// The writes give a new tensor. Those whose names end in an underscore write to `x`, at the cost of
// only the elements that they reach.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ridgeline/named_operator.h"

namespace ridgeline {

inline Tensor index_select(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return detail::op<"index_select">()(x, dim, index);
}
inline Tensor gather(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return detail::op<"gather">()(x, dim, index);
}
inline Tensor embedding(const Tensor& weight, const Tensor& indices) {
  return detail::op<"embedding">()(weight, indices);
}
inline Tensor take(const Tensor& x, const Tensor& index) { return detail::op<"take">()(x, index); }
inline Tensor take_along_dim(const Tensor& x, const Tensor& indices,
                             std::optional<std::int64_t> dim = {}) {
  return detail::op<"take_along_dim">()(x, indices, dim);
}
/// Python's `x[indices]`. An undefined tensor takes its dimension whole.
inline Tensor index(const Tensor& x, const std::vector<Tensor>& indices) {
  return detail::op<"index">()(x, std::span(indices));
}
inline Tensor one_hot(const Tensor& x, std::int64_t num_classes) {
  return detail::op<"one_hot">()(x, num_classes);
}

/// One of the indices may instead be a mask, if the others are undefined.
inline Tensor index_put(const Tensor& x, const std::vector<Tensor>& indices, Operand values,
                        bool accumulate = false) {
  return detail::op<"index_put">()(x, std::span(indices), values, accumulate);
}
inline Tensor index_put_(const Tensor& x, const std::vector<Tensor>& indices, Operand values,
                         bool accumulate = false) {
  return detail::op<"index_put_">()(x, std::span(indices), values, accumulate);
}
inline Tensor index_copy(const Tensor& x, std::int64_t dim, const Tensor& index,
                         const Tensor& source) {
  return detail::op<"index_copy">()(x, dim, index, source);
}
inline Tensor index_copy_(const Tensor& x, std::int64_t dim, const Tensor& index,
                          const Tensor& source) {
  return detail::op<"index_copy_">()(x, dim, index, source);
}
inline Tensor index_add(const Tensor& x, std::int64_t dim, const Tensor& index,
                        const Tensor& source, Scalar alpha = 1) {
  return detail::op<"index_add">()(x, dim, index, source, alpha);
}
inline Tensor index_add_(const Tensor& x, std::int64_t dim, const Tensor& index,
                         const Tensor& source, Scalar alpha = 1) {
  return detail::op<"index_add_">()(x, dim, index, source, alpha);
}
inline Tensor index_fill(const Tensor& x, std::int64_t dim, const Tensor& index, Operand value) {
  return detail::op<"index_fill">()(x, dim, index, value);
}
inline Tensor index_fill_(const Tensor& x, std::int64_t dim, const Tensor& index, Operand value) {
  return detail::op<"index_fill_">()(x, dim, index, value);
}
inline Tensor scatter(const Tensor& x, std::int64_t dim, const Tensor& index, Operand source) {
  return detail::op<"scatter">()(x, dim, index, source);
}
inline Tensor scatter_(const Tensor& x, std::int64_t dim, const Tensor& index, Operand source) {
  return detail::op<"scatter_">()(x, dim, index, source);
}
inline Tensor scatter_add(const Tensor& x, std::int64_t dim, const Tensor& index,
                          const Tensor& source) {
  return detail::op<"scatter_add">()(x, dim, index, source);
}
inline Tensor scatter_add_(const Tensor& x, std::int64_t dim, const Tensor& index,
                           const Tensor& source) {
  return detail::op<"scatter_add_">()(x, dim, index, source);
}
inline Tensor scatter_reduce(const Tensor& x, std::int64_t dim, const Tensor& index,
                             const Tensor& source, std::string_view reduce,
                             bool include_self = true) {
  return detail::op<"scatter_reduce">()(x, dim, index, source, reduce, include_self);
}
inline Tensor scatter_reduce_(const Tensor& x, std::int64_t dim, const Tensor& index,
                              const Tensor& source, std::string_view reduce,
                              bool include_self = true) {
  return detail::op<"scatter_reduce_">()(x, dim, index, source, reduce, include_self);
}
inline Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  return detail::op<"masked_scatter">()(x, mask, source);
}
inline Tensor bincount(const Tensor& x, std::int64_t length,
                       const std::optional<Tensor>& weights = {}) {
  return detail::op<"bincount">()(x, weights, length);
}

struct LossOptions {
  std::optional<Tensor> weight{};  ///< of each class
  std::int64_t ignore_index = -100;
  std::string_view reduction = "mean";  ///< or "sum" or "none"
};
inline Tensor nll_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {}) {
  return detail::op<"nll_loss">()(x, target, options.weight, std::nullopt, options.ignore_index,
                                  std::nullopt, options.reduction);
}
inline Tensor cross_entropy(const Tensor& x, const Tensor& target, const LossOptions& options = {},
                            double label_smoothing = 0) {
  return detail::op<"cross_entropy">()(x, target, options.weight, std::nullopt,
                                       options.ignore_index, std::nullopt, options.reduction,
                                       label_smoothing);
}

}  // namespace ridgeline
