// Putting tensors together and taking them apart. More views are methods of Tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ridgeline/named_operator.h"

namespace ridgeline {

inline Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0) {
  return detail::op<"cat">()(std::span(tensors), dim);
}
inline Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0) {
  return detail::op<"stack">()(std::span(tensors), dim);
}

/// Inside `fuse`, a call that would give fewer than `chunks` parts is an error.
inline std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t dim = 0) {
  return detail::op<"chunk">().call_for_several(detail::list(x, chunks, dim), chunks);
}
inline std::vector<Tensor> split_with_sizes(const Tensor& x, Ints sizes, std::int64_t dim = 0) {
  return detail::op<"split_with_sizes">().call_for_several(detail::list(x, sizes, dim),
                                                           sizes.size());
}
// Inside `fuse` these two need `count`, the number of parts.
inline std::vector<Tensor> split(const Tensor& x, std::int64_t size, std::int64_t dim = 0,
                                 std::optional<std::int64_t> count = {}) {
  return detail::op<"split">().call_for_several(detail::list(x, size, dim), count);
}
inline std::vector<Tensor> unbind(const Tensor& x, std::int64_t dim = 0,
                                  std::optional<std::int64_t> count = {}) {
  return detail::op<"unbind">().call_for_several(detail::list(x, dim), count);
}

inline Tensor flatten(const Tensor& x, std::int64_t start_dim = 0, std::int64_t end_dim = -1) {
  return detail::op<"flatten">()(x, start_dim, end_dim);
}
inline Tensor unflatten(const Tensor& x, std::int64_t dim, Ints sizes) {
  return detail::op<"unflatten">()(x, dim, sizes);
}
inline Tensor narrow(const Tensor& x, std::int64_t dim, std::int64_t start, std::int64_t length) {
  return detail::op<"narrow">()(x, dim, start, length);
}
inline Tensor movedim(const Tensor& x, std::int64_t source, std::int64_t destination) {
  return detail::op<"movedim">()(x, source, destination);
}
inline Tensor view_as(const Tensor& x, const Tensor& other) {
  return detail::op<"view_as">()(x, other);
}
inline Tensor reshape_as(const Tensor& x, const Tensor& other) {
  return detail::op<"reshape_as">()(x, other);
}
inline Tensor expand_as(const Tensor& x, const Tensor& other) {
  return detail::op<"expand_as">()(x, other);
}
inline Tensor flip(const Tensor& x, Ints dims) { return detail::op<"flip">()(x, dims); }
inline Tensor tile(const Tensor& x, Ints dims) { return detail::op<"tile">()(x, dims); }
inline Tensor repeat_interleave(const Tensor& x, std::int64_t repeats,
                                std::optional<std::int64_t> dim = {}) {
  return detail::op<"repeat_interleave">()(x, repeats, dim);
}

}  // namespace ridgeline
