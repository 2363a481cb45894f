// Element types.
#pragma once

#include <array>
#include <bit>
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
  uint16,
  uint32,
  uint64,
  float8_e4m3fn,
  float8_e5m2,
};

namespace detail {

/// The one table of dtypes, in the order of DType, from which all facts about them come.
struct DTypeFacts {
  enum class Kind : std::uint8_t { boolean, unsigned_integer, signed_integer, floating };

  std::string_view name;
  std::string_view alias;  ///< PyTorch's other name, if it has one
  std::string_view torchscript_name;
  int torch_code;             ///< in PyTorch's ScalarType
  const char* buffer_format;  ///< in Python's buffer protocol; null if that lacks it
  std::uint8_t bytes;
  Kind kind;
  int digits;          ///< the bits of an integer's magnitude, or of a float's significand
  int max_exponent{};  ///< of a float, as std::numeric_limits has it
};

inline constexpr DTypeFacts dtype_table[] = {
    {"bool", "", "Bool", 11, "?", 1, DTypeFacts::Kind::boolean, 1},
    {"uint8", "", "Byte", 0, "B", 1, DTypeFacts::Kind::unsigned_integer, 8},
    {"int8", "", "Char", 1, "b", 1, DTypeFacts::Kind::signed_integer, 7},
    {"int16", "short", "Short", 2, "h", 2, DTypeFacts::Kind::signed_integer, 15},
    {"int32", "int", "Int", 3, "i", 4, DTypeFacts::Kind::signed_integer, 31},
    {"int64", "long", "Long", 4, "l", 8, DTypeFacts::Kind::signed_integer, 63},
    {"float16", "half", "Half", 5, "e", 2, DTypeFacts::Kind::floating, 11, 16},
    {"bfloat16", "", "BFloat16", 15, nullptr, 2, DTypeFacts::Kind::floating, 8, 128},
    {"float32", "float", "Float", 6, "f", 4, DTypeFacts::Kind::floating, 24, 128},
    {"float64", "double", "Double", 7, "d", 8, DTypeFacts::Kind::floating, 53, 1024},
    {"uint16", "", "UInt16", 27, "H", 2, DTypeFacts::Kind::unsigned_integer, 16},
    {"uint32", "", "UInt32", 28, "I", 4, DTypeFacts::Kind::unsigned_integer, 32},
    {"uint64", "", "UInt64", 29, "L", 8, DTypeFacts::Kind::unsigned_integer, 64},
    {"float8_e4m3fn", "", "Float8_e4m3fn", 24, nullptr, 1, DTypeFacts::Kind::floating, 4, 9},
    {"float8_e5m2", "", "Float8_e5m2", 23, nullptr, 1, DTypeFacts::Kind::floating, 3, 16}};

constexpr const DTypeFacts& facts(DType dtype) {
  return dtype_table[static_cast<std::size_t>(dtype)];
}

/// `bytes` is 1, 2, 4 or 8.
constexpr DType integer_dtype(std::uint64_t bytes, bool is_signed) {
  using enum DType;
  constexpr DType by_size[2][4] = {{uint8, uint16, uint32, uint64}, {int8, int16, int32, int64}};
  return by_size[is_signed ? 1 : 0][std::countr_zero(bytes)];
}

}  // namespace detail

inline constexpr auto all_dtypes = [] {
  std::array<DType, std::size(detail::dtype_table)> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DType>(i);
  return all;
}();

/// Bytes in one element.
constexpr std::int64_t itemsize(DType dtype) { return detail::facts(dtype).bytes; }

constexpr bool is_floating_point(DType dtype) {
  return detail::facts(dtype).kind == detail::DTypeFacts::Kind::floating;
}

/// PyTorch's name, without its prefix: "float32", "bool".
constexpr std::string_view name(DType dtype) { return detail::facts(dtype).name; }

/// Reads a name or one of PyTorch's aliases ("half", "long", "torch.float"). Throws ValueError.
DType parse_dtype(std::string_view text);

/// The dtype of a C++ arithmetic type.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return DType::bool_;
  } else if constexpr (std::is_same_v<U, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<U> && sizeof(U) <= 8, "this type has no dtype");
    return detail::integer_dtype(sizeof(U), std::is_signed_v<U>);
  }
}

}  // namespace ridgeline
