// Element types.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ridgeline {

/// The numeric values are not stable: store `name(dtype)` instead.
enum class DType : std::uint8_t {
  bool_,
  uint8,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
};

inline constexpr std::array all_dtypes = {
    DType::bool_, DType::uint8,   DType::int8,     DType::int16,   DType::int32,
    DType::int64, DType::float16, DType::bfloat16, DType::float32, DType::float64};

/// Bytes in one element.
constexpr std::int64_t itemsize(DType dtype) {
  switch (dtype) {
    case DType::bool_:
    case DType::uint8:
    case DType::int8:
      return 1;
    case DType::int16:
    case DType::float16:
    case DType::bfloat16:
      return 2;
    case DType::int32:
    case DType::float32:
      return 4;
    default:
      return 8;
  }
}

constexpr bool is_floating_point(DType dtype) { return dtype >= DType::float16; }

/// PyTorch's name, without its prefix: "float32", "bool".
std::string_view name(DType dtype);

/// Reads a name or one of PyTorch's aliases ("half", "long", "torch.float"). Throws ValueError.
DType parse_dtype(std::string_view text);

/// The dtype of a C++ arithmetic type.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return DType::bool_;
  } else if constexpr (std::is_same_v<U, std::uint8_t>) {
    return DType::uint8;
  } else if constexpr (std::is_same_v<U, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<U> && std::is_signed_v<U>, "this type has no dtype");
    constexpr DType wide = sizeof(U) == 4 ? DType::int32 : DType::int64;
    constexpr DType narrow = sizeof(U) == 1 ? DType::int8 : DType::int16;
    return sizeof(U) > 2 ? wide : narrow;
  }
}

}  // namespace ridgeline
