// Pointwise operators beyond the four of arithmetic. Operands broadcast and promote.
#pragma once

#include <concepts>
#include <optional>
#include <string_view>

#include "ridgeline/named_operator.h"

namespace ridgeline {

/// `rounding_mode` is "trunc" or "floor".
inline Tensor div(Operand a, Operand b, std::string_view rounding_mode) {
  return detail::op<"div">()(a, b, rounding_mode);
}
inline Tensor floor_divide(Operand a, Operand b) { return detail::op<"floor_divide">()(a, b); }
inline Tensor remainder(Operand a, Operand b) { return detail::op<"remainder">()(a, b); }
inline Tensor pow(Operand a, Operand b) { return detail::op<"pow">()(a, b); }
inline Tensor xlogy(Operand a, Operand b) { return detail::op<"xlogy">()(a, b); }
inline Tensor fmod(const Tensor& a, Operand b) { return detail::op<"fmod">()(a, b); }
inline Tensor copysign(const Tensor& a, Operand b) { return detail::op<"copysign">()(a, b); }
inline Tensor rsub(Operand a, Operand b, Operand alpha = 1) {
  return detail::op<"rsub">()(a, b, alpha);
}
inline Tensor addcmul(const Tensor& x, const Tensor& a, const Tensor& b, Operand value = 1) {
  return detail::op<"addcmul">()(x, a, b, value);
}
inline Tensor addcdiv(const Tensor& x, const Tensor& a, const Tensor& b, Operand value = 1) {
  return detail::op<"addcdiv">()(x, a, b, value);
}
inline Tensor lerp(const Tensor& start, const Tensor& end, Operand weight) {
  return detail::op<"lerp">()(start, end, weight);
}
inline Tensor reciprocal(const Tensor& x) { return detail::op<"reciprocal">()(x); }
inline Tensor square(const Tensor& x) { return detail::op<"square">()(x); }
inline Tensor abs(const Tensor& x) { return detail::op<"abs">()(x); }
inline Tensor sign(const Tensor& x) { return detail::op<"sign">()(x); }
inline Tensor signbit(const Tensor& x) { return detail::op<"signbit">()(x); }

inline Tensor eq(Operand a, Operand b) { return detail::op<"eq">()(a, b); }
inline Tensor ne(Operand a, Operand b) { return detail::op<"ne">()(a, b); }
inline Tensor lt(Operand a, Operand b) { return detail::op<"lt">()(a, b); }
inline Tensor le(Operand a, Operand b) { return detail::op<"le">()(a, b); }
inline Tensor gt(Operand a, Operand b) { return detail::op<"gt">()(a, b); }
inline Tensor ge(Operand a, Operand b) { return detail::op<"ge">()(a, b); }
inline Tensor isnan(const Tensor& x) { return detail::op<"isnan">()(x); }
inline Tensor isinf(const Tensor& x) { return detail::op<"isinf">()(x); }
inline Tensor isposinf(const Tensor& x) { return detail::op<"isposinf">()(x); }
inline Tensor isneginf(const Tensor& x) { return detail::op<"isneginf">()(x); }
inline Tensor isfinite(const Tensor& x) { return detail::op<"isfinite">()(x); }

inline Tensor logical_and(const Tensor& a, const Tensor& b) {
  return detail::op<"logical_and">()(a, b);
}
inline Tensor logical_or(const Tensor& a, const Tensor& b) {
  return detail::op<"logical_or">()(a, b);
}
inline Tensor logical_xor(const Tensor& a, const Tensor& b) {
  return detail::op<"logical_xor">()(a, b);
}
inline Tensor logical_not(const Tensor& x) { return detail::op<"logical_not">()(x); }
inline Tensor bitwise_not(const Tensor& x) { return detail::op<"bitwise_not">()(x); }
inline Tensor bitwise_and(Operand a, Operand b) { return detail::op<"bitwise_and">()(a, b); }
inline Tensor bitwise_or(Operand a, Operand b) { return detail::op<"bitwise_or">()(a, b); }
inline Tensor bitwise_xor(Operand a, Operand b) { return detail::op<"bitwise_xor">()(a, b); }
inline Tensor bitwise_left_shift(Operand a, Operand b) {
  return detail::op<"bitwise_left_shift">()(a, b);
}
inline Tensor bitwise_right_shift(Operand a, Operand b) {
  return detail::op<"bitwise_right_shift">()(a, b);
}

inline Tensor minimum(const Tensor& a, const Tensor& b) { return detail::op<"minimum">()(a, b); }
inline Tensor maximum(const Tensor& a, const Tensor& b) { return detail::op<"maximum">()(a, b); }
inline Tensor fmin(const Tensor& a, const Tensor& b) { return detail::op<"fmin">()(a, b); }
inline Tensor fmax(const Tensor& a, const Tensor& b) { return detail::op<"fmax">()(a, b); }
/// Each bound is a tensor, a number or `std::nullopt`.
inline Tensor clamp(const Tensor& x, Argument min, Argument max = {}) {
  return detail::op<"clamp">()(x, min, max);
}
inline Tensor clamp_min(const Tensor& x, Operand bound) {
  return detail::op<"clamp_min">()(x, bound);
}
inline Tensor clamp_max(const Tensor& x, Operand bound) {
  return detail::op<"clamp_max">()(x, bound);
}
inline Tensor where(const Tensor& condition, Operand a, Operand b) {
  return detail::op<"where">()(condition, a, b);
}
inline Tensor tril(const Tensor& x, std::int64_t diagonal = 0) {
  return detail::op<"tril">()(x, diagonal);
}
inline Tensor triu(const Tensor& x, std::int64_t diagonal = 0) {
  return detail::op<"triu">()(x, diagonal);
}
inline Tensor masked_fill(const Tensor& x, const Tensor& mask, Operand value) {
  return detail::op<"masked_fill">()(x, mask, value);
}
inline Tensor nan_to_num(const Tensor& x, Argument nan = {}, Argument posinf = {},
                         Argument neginf = {}) {
  return detail::op<"nan_to_num">()(x, nan, posinf, neginf);
}

inline Tensor floor(const Tensor& x) { return detail::op<"floor">()(x); }
inline Tensor ceil(const Tensor& x) { return detail::op<"ceil">()(x); }
inline Tensor trunc(const Tensor& x) { return detail::op<"trunc">()(x); }
inline Tensor frac(const Tensor& x) { return detail::op<"frac">()(x); }
inline Tensor round(const Tensor& x, std::int64_t decimals = 0) {
  return detail::op<"round">()(x, decimals);
}

inline Tensor sqrt(const Tensor& x) { return detail::op<"sqrt">()(x); }
inline Tensor rsqrt(const Tensor& x) { return detail::op<"rsqrt">()(x); }
inline Tensor exp(const Tensor& x) { return detail::op<"exp">()(x); }
inline Tensor exp2(const Tensor& x) { return detail::op<"exp2">()(x); }
inline Tensor expm1(const Tensor& x) { return detail::op<"expm1">()(x); }
inline Tensor log(const Tensor& x) { return detail::op<"log">()(x); }
inline Tensor log2(const Tensor& x) { return detail::op<"log2">()(x); }
inline Tensor log10(const Tensor& x) { return detail::op<"log10">()(x); }
inline Tensor log1p(const Tensor& x) { return detail::op<"log1p">()(x); }
inline Tensor sin(const Tensor& x) { return detail::op<"sin">()(x); }
inline Tensor cos(const Tensor& x) { return detail::op<"cos">()(x); }
inline Tensor tan(const Tensor& x) { return detail::op<"tan">()(x); }
inline Tensor asin(const Tensor& x) { return detail::op<"asin">()(x); }
inline Tensor acos(const Tensor& x) { return detail::op<"acos">()(x); }
inline Tensor atan(const Tensor& x) { return detail::op<"atan">()(x); }
inline Tensor sinh(const Tensor& x) { return detail::op<"sinh">()(x); }
inline Tensor cosh(const Tensor& x) { return detail::op<"cosh">()(x); }
inline Tensor tanh(const Tensor& x) { return detail::op<"tanh">()(x); }
inline Tensor asinh(const Tensor& x) { return detail::op<"asinh">()(x); }
inline Tensor acosh(const Tensor& x) { return detail::op<"acosh">()(x); }
inline Tensor atanh(const Tensor& x) { return detail::op<"atanh">()(x); }
inline Tensor deg2rad(const Tensor& x) { return detail::op<"deg2rad">()(x); }
inline Tensor rad2deg(const Tensor& x) { return detail::op<"rad2deg">()(x); }
inline Tensor erf(const Tensor& x) { return detail::op<"erf">()(x); }
inline Tensor erfc(const Tensor& x) { return detail::op<"erfc">()(x); }
inline Tensor lgamma(const Tensor& x) { return detail::op<"lgamma">()(x); }
inline Tensor atan2(const Tensor& a, const Tensor& b) { return detail::op<"atan2">()(a, b); }
inline Tensor hypot(const Tensor& a, const Tensor& b) { return detail::op<"hypot">()(a, b); }
inline Tensor logaddexp(const Tensor& a, const Tensor& b) {
  return detail::op<"logaddexp">()(a, b);
}
inline Tensor logit(const Tensor& x, Argument eps = {}) { return detail::op<"logit">()(x, eps); }

inline Tensor relu(const Tensor& x) { return detail::op<"relu">()(x); }
inline Tensor relu6(const Tensor& x) { return detail::op<"relu6">()(x); }
inline Tensor selu(const Tensor& x) { return detail::op<"selu">()(x); }
inline Tensor sigmoid(const Tensor& x) { return detail::op<"sigmoid">()(x); }
inline Tensor glu(const Tensor& x, std::int64_t dim = -1) { return detail::op<"glu">()(x, dim); }
inline Tensor logsigmoid(const Tensor& x) { return detail::op<"logsigmoid">()(x); }
inline Tensor silu(const Tensor& x) { return detail::op<"silu">()(x); }
inline Tensor mish(const Tensor& x) { return detail::op<"mish">()(x); }
inline Tensor hardsigmoid(const Tensor& x) { return detail::op<"hardsigmoid">()(x); }
inline Tensor hardswish(const Tensor& x) { return detail::op<"hardswish">()(x); }
inline Tensor leaky_relu(const Tensor& x, Operand negative_slope = 0.01) {
  return detail::op<"leaky_relu">()(x, negative_slope);
}
inline Tensor elu(const Tensor& x, Operand alpha = 1.0) { return detail::op<"elu">()(x, alpha); }
inline Tensor celu(const Tensor& x, Operand alpha = 1.0) { return detail::op<"celu">()(x, alpha); }
/// `approximate` is "none" or "tanh".
inline Tensor gelu(const Tensor& x, std::string_view approximate = "none") {
  return detail::op<"gelu">()(x, approximate);
}
inline Tensor softplus(const Tensor& x, Operand beta = 1.0, Operand threshold = 20.0) {
  return detail::op<"softplus">()(x, beta, threshold);
}
inline Tensor threshold(const Tensor& x, Operand threshold, Operand value) {
  return detail::op<"threshold">()(x, threshold, value);
}
inline Tensor hardtanh(const Tensor& x, Operand min_val = -1.0, Operand max_val = 1.0) {
  return detail::op<"hardtanh">()(x, min_val, max_val);
}
inline Tensor hardshrink(const Tensor& x, Operand lambd = 0.5) {
  return detail::op<"hardshrink">()(x, lambd);
}
inline Tensor softshrink(const Tensor& x, Operand lambd = 0.5) {
  return detail::op<"softshrink">()(x, lambd);
}

inline Tensor type_as(const Tensor& x, const Tensor& other) {
  return detail::op<"type_as">()(x, other);
}
inline Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {}) {
  return detail::op<"zeros_like">()(x, dtype);
}
inline Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {}) {
  return detail::op<"ones_like">()(x, dtype);
}
inline Tensor full_like(const Tensor& x, Operand value, std::optional<DType> dtype = {}) {
  return detail::op<"full_like">()(x, value, dtype);
}

namespace detail {
template <class A, class B>
concept BesideTensor = std::convertible_to<A, Operand> && std::convertible_to<B, Operand> &&
                       (std::same_as<A, Tensor> || std::same_as<B, Tensor>);
}

#define RIDGELINE_SYNTAX(symbol, function)         \
  template <class A, detail::BesideTensor<A> B>    \
  Tensor operator symbol(const A& a, const B& b) { \
    return function(a, b);                         \
  }
RIDGELINE_SYNTAX(==, eq)
RIDGELINE_SYNTAX(!=, ne)
RIDGELINE_SYNTAX(<, lt)
RIDGELINE_SYNTAX(<=, le)
RIDGELINE_SYNTAX(>, gt)
RIDGELINE_SYNTAX(>=, ge)
RIDGELINE_SYNTAX(%, remainder)
RIDGELINE_SYNTAX(&, bitwise_and)
RIDGELINE_SYNTAX(|, bitwise_or)
RIDGELINE_SYNTAX(^, bitwise_xor)
RIDGELINE_SYNTAX(<<, bitwise_left_shift)
RIDGELINE_SYNTAX(>>, bitwise_right_shift)
#undef RIDGELINE_SYNTAX

inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

}  // namespace ridgeline
