// Conversions between plain numbers and the elements of each dtype. They are inline, and neither
// allocate nor throw, since exported libraries use them too.
#pragma once

#include <cstring>

#include "core/half.h"
#include "core/promotion.h"

namespace ridgeline::core {
namespace conversion {

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// Integers round once, not by way of a double.
inline float to_float(Scalar value) {
  if (value.exceeds_int64()) return static_cast<float>(static_cast<std::uint64_t>(value.to_int()));
  return value.is_floating_point() ? static_cast<float>(value.to_double())
                                   : static_cast<float>(value.to_int());
}

/// x86's conversion, which PyTorch uses for int8, int16 and int32.
inline std::int64_t to_int32(Scalar value) {
  const std::int64_t wide = value.to_int();
  const bool overflows = value.is_floating_point() && (wide < INT32_MIN || wide > INT32_MAX);
  return overflows ? INT32_MIN : wide;
}

/// x86's too: the upper half of the range is converted apart.
inline std::uint64_t to_uint64(Scalar value) {
  if (!value.is_floating_point() || !(value.to_double() >= 0x1p63)) return value.to_int();
  return Scalar(value.to_double() - 0x1p63).to_int() ^ INT64_MIN;
}

}  // namespace conversion

/// The element at `address`, exactly. The address needs no alignment.
inline Scalar load(DType dtype, const void* address) {
  using conversion::read;
  switch (dtype) {
    case DType::bool_:
      return read<std::uint8_t>(address) != 0;
    case DType::uint8:
      return read<std::uint8_t>(address);
    case DType::int8:
      return read<std::int8_t>(address);
    case DType::int16:
      return read<std::int16_t>(address);
    case DType::int32:
      return read<std::int32_t>(address);
    case DType::int64:
      return read<std::int64_t>(address);
    case DType::float16:
      return from_float16(read<std::uint16_t>(address));
    case DType::bfloat16:
      return from_bfloat16(read<std::uint16_t>(address));
    case DType::uint16:
      return read<std::uint16_t>(address);
    case DType::uint32:
      return read<std::uint32_t>(address);
    case DType::uint64:
      return Scalar::from_unsigned(read<std::uint64_t>(address));
    case DType::float8_e4m3fn:
      return from_float8_e4m3fn(read<std::uint8_t>(address));
    case DType::float8_e5m2:
      return from_float8_e5m2(read<std::uint8_t>(address));
    case DType::float32:
      return read<float>(address);
    default:
      return read<double>(address);
  }
}

/// The bytes of `value` as `Tensor::to` converts it (docs/semantics.md), in the low end of a word.
inline std::uint64_t to_bits(DType dtype, Scalar value) {
  using namespace conversion;
  switch (dtype) {
    case DType::bool_:
      return value.to_bool() ? 1 : 0;
    case DType::uint8:
      return static_cast<std::uint8_t>(value.to_int());
    case DType::int8:
      return static_cast<std::uint8_t>(to_int32(value));
    case DType::int16:
    case DType::uint16:
      return static_cast<std::uint16_t>(to_int32(value));
    case DType::int32:
      return static_cast<std::uint32_t>(to_int32(value));
    case DType::int64:
      return static_cast<std::uint64_t>(value.to_int());
    case DType::uint32:
      return static_cast<std::uint32_t>(value.to_int());
    case DType::uint64:
      return to_uint64(value);
    case DType::float8_e4m3fn:
      return to_float8_e4m3fn(to_float(value));
    case DType::float8_e5m2:
      return to_float8_e5m2(to_float(value));
    case DType::float16:
      return to_float16(to_float(value));
    case DType::bfloat16:
      return to_bfloat16(to_float(value));
    case DType::float32:
      return std::bit_cast<std::uint32_t>(to_float(value));
    default:
      return std::bit_cast<std::uint64_t>(value.to_double());
  }
}

/// `value` after conversion to `dtype`.
inline Scalar convert(DType dtype, Scalar value) {
  const std::uint64_t bits = to_bits(dtype, value);
  return load(dtype, &bits);
}

/// The greatest finite value of a floating dtype.
inline double largest(DType dtype) {
  // The bits that the formula would give are its NaN.
  if (dtype == DType::float8_e4m3fn) return 448;
  const detail::DTypeFacts& facts = detail::facts(dtype);
  return std::ldexp(1 - std::ldexp(1, -facts.digits), facts.max_exponent);
}

/// Whether `value` is within the range of `dtype`, by PyTorch's rules for `fill_`.
inline bool fits(DType dtype, Scalar value) {
  const double real = value.to_double();
  if (dtype == DType::bool_) return true;
  if (is_floating_point(dtype)) return !std::isfinite(real) || std::abs(real) <= largest(dtype);
  if (dtype == DType::uint64) return !value.is_floating_point() || (real >= 0 && real < 0x1p64);
  const bool is_unsigned = !is_signed(dtype);
  const std::int64_t high = highest(dtype);
  // A negative integer may wrap into an unsigned dtype; a negative float may not.
  const std::int64_t low = is_unsigned ? -high : -high - 1;
  if (!value.is_floating_point()) return value.to_int() >= low && value.to_int() <= high;
  return real >= (is_unsigned ? 0 : static_cast<double>(low)) &&
         real < static_cast<double>(high) + 1;
}

/// Whether converting the integer to `dtype` leaves it as it is.
inline bool holds_exactly(DType dtype, std::int64_t value) {
  const Scalar held = convert(dtype, value);
  return held.to_int() == value && !held.exceeds_int64();
}

/// The same for every integer from `least` to `most`.
inline bool holds_range(DType dtype, std::int64_t least, std::int64_t most) {
  if (!is_floating_point(dtype)) return holds_exactly(dtype, least) && holds_exactly(dtype, most);
  const double limit = std::ldexp(1, detail::facts(dtype).digits);
  return static_cast<double>(least) >= -limit && static_cast<double>(most) <= limit;
}

}  // namespace ridgeline::core
