// float16, bfloat16 and the float8 types, as bits. Narrowing rounds to nearest, ties to even.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace ridgeline::core {

inline float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

inline std::uint16_t to_bfloat16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

inline float from_float16(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10) & 31;
  const std::uint32_t fraction = bits & 1023;
  float magnitude = static_cast<float>(fraction) * 0x1p-24F;
  if (exponent != 0) {
    const std::uint32_t rebiased = exponent == 31 ? 255 : exponent + 127 - 15;
    magnitude = std::bit_cast<float>(rebiased << 23 | fraction << 13);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline std::uint16_t to_float16(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  std::uint32_t bits = std::isnan(value) ? 0x7e00 : 0x7c00;
  if (magnitude < 0x1p-14F) {
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < 65520.0F) {
    const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - ((127 - 15) << 23);
    bits = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  }
  return static_cast<std::uint16_t>(sign | bits);
}

inline float from_float8_e5m2(std::uint8_t bits) { return from_float16(bits << 8); }

/// It has no infinity, and its greatest exponent holds numbers too, up to 448.
inline float from_float8_e4m3fn(std::uint8_t bits) {
  if ((bits & 0x7f) == 0x7f) return NAN;
  return from_float16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
}

/// Whatever is too large gets the bits `overflow`, with its sign.
inline std::uint8_t to_float8(float value, int fraction_bits, int least_exponent, int overflow) {
  const int sign = std::signbit(value) ? 0x80 : 0;
  if (std::isnan(value)) return sign | 0x7f;
  if (std::isinf(value)) return sign | overflow;
  const int exponent = std::max(std::ilogb(value), least_exponent);
  const float steps = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent));
  const int bits = ((exponent - least_exponent) << fraction_bits) + static_cast<int>(steps);
  return sign | std::min(bits, overflow);
}

inline std::uint8_t to_float8_e5m2(float value) { return to_float8(value, 2, -14, 0x7c); }
inline std::uint8_t to_float8_e4m3fn(float value) { return to_float8(value, 3, -6, 0x7e); }

}  // namespace ridgeline::core
