// Eager operators, with PyTorch's meaning. Inside `fuse` they are recorded instead of run.
//
// An `_out` form writes to `out` and returns it. `out` must have the result's shape, or no
// elements, in which case the handle is pointed at a new tensor of the same dtype. The other
// operators have their in-place and `out` forms through NamedOperator.
#pragma once

#include <cstdint>
#include <utility>

#include "ridgeline/argument.h"
#include "ridgeline/generator.h"
#include "ridgeline/ops/indexing.h"
#include "ridgeline/ops/joins.h"
#include "ridgeline/ops/pointwise.h"
#include "ridgeline/ops/reductions.h"
#include "ridgeline/ops/windows.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

/// input + alpha * other
inline Tensor add(Operand input, Operand other) { return detail::op<"add">()(input, other); }
inline Tensor add(Operand input, Operand other, Operand alpha) {
  return detail::op<"add">()(input, other, alpha);
}
inline Tensor add_out(Tensor& out, Operand input, Operand other, Operand alpha = 1) {
  return detail::op<"add">().into(out, input, other, alpha);
}

/// input - alpha * other
inline Tensor sub(Operand input, Operand other) { return detail::op<"sub">()(input, other); }
inline Tensor sub(Operand input, Operand other, Operand alpha) {
  return detail::op<"sub">()(input, other, alpha);
}
inline Tensor sub_out(Tensor& out, Operand input, Operand other, Operand alpha = 1) {
  return detail::op<"sub">().into(out, input, other, alpha);
}

inline Tensor mul(Operand input, Operand other) { return detail::op<"mul">()(input, other); }
inline Tensor mul_out(Tensor& out, Operand input, Operand other) {
  return detail::op<"mul">().into(out, input, other);
}

/// True division: integers give float32.
inline Tensor div(Operand input, Operand other) { return detail::op<"div">()(input, other); }
inline Tensor div_out(Tensor& out, Operand input, Operand other) {
  return detail::op<"div">().into(out, input, other);
}

inline Tensor neg(const Tensor& input) { return detail::op<"neg">()(input); }
inline Tensor neg_out(Tensor& out, const Tensor& input) {
  return detail::op<"neg">().into(out, input);
}

/// Zeroes each element with probability `p` and scales the rest by 1 / (1 - p). The mask depends
/// only on the seed, the offset and each element's row-major index. Returns `input` itself when
/// `p` is 0 or `training` is false. Inside `fuse`, it draws from the generator of the kernel's
/// call.
inline Tensor dropout(const Tensor& input, Operand p = 0.5, bool training = true) {
  return detail::op<"dropout">()(input, p, training);
}
Tensor dropout(const Tensor& input, Operand p, bool training, Generator& generator);
/// With an explicit seed and offset, which leave every generator as it is.
inline Tensor dropout(const Tensor& input, Operand p, bool training, Operand seed,
                      Operand offset = 0) {
  return detail::op<"dropout">()(input, p, training, seed, offset);
}
/// The result, and the mask of the elements that were kept.
inline std::pair<Tensor, Tensor> native_dropout(const Tensor& input, Operand p,
                                                bool training = true) {
  return detail::pair_of(
      detail::op<"native_dropout">().call_for_several(detail::list(input, p, training)));
}

// Random values from the default generator, or inside `fuse` from that of the kernel's call.
inline Tensor rand_like(const Tensor& input) { return detail::op<"rand_like">()(input); }
inline Tensor randn_like(const Tensor& input) { return detail::op<"randn_like">()(input); }
inline Tensor randint_like(const Tensor& input, std::int64_t low, std::int64_t high) {
  return detail::op<"randint_like">()(input, low, high);
}

inline Tensor operator+(Operand a, Operand b) { return add(a, b); }
inline Tensor operator-(Operand a, Operand b) { return sub(a, b); }
inline Tensor operator*(Operand a, Operand b) { return mul(a, b); }
inline Tensor operator/(Operand a, Operand b) { return div(a, b); }
inline Tensor operator-(const Tensor& a) { return neg(a); }
inline Tensor operator+=(const Tensor& a, Operand b) { return a.add_(b); }
inline Tensor operator-=(const Tensor& a, Operand b) { return a.sub_(b); }
inline Tensor operator*=(const Tensor& a, Operand b) { return a.mul_(b); }
inline Tensor operator/=(const Tensor& a, Operand b) { return a.div_(b); }

}  // namespace ridgeline
