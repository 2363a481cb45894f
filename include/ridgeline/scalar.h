// Plain numbers.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>

namespace ridgeline {

/// A bool, a 64-bit integer or a double. In type promotion only its kind counts, as with a Python
/// number in PyTorch.
class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, integer, floating };

  constexpr Scalar() = default;
  constexpr Scalar(std::same_as<bool> auto value) : bits_(value ? 1 : 0), kind_(Kind::boolean) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  constexpr Scalar(T value) : bits_(static_cast<std::int64_t>(value)) {}
  constexpr Scalar(std::floating_point auto value)
      : bits_(std::bit_cast<std::int64_t>(static_cast<double>(value))), kind_(Kind::floating) {}

  /// An element of a uint64 tensor. From 2^63 on, `to_int` gives its bits, and `to_double` and
  /// `to_string` its value.
  static constexpr Scalar from_unsigned(std::uint64_t value) {
    Scalar scalar(value);
    scalar.exceeds_int64_ = scalar.bits_ < 0;
    return scalar;
  }
  constexpr bool exceeds_int64() const { return exceeds_int64_; }

  constexpr Kind kind() const { return kind_; }
  constexpr bool is_floating_point() const { return kind_ == Kind::floating; }

  constexpr double to_double() const {
    if (exceeds_int64_) return static_cast<double>(static_cast<std::uint64_t>(bits_));
    return is_floating_point() ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
  }
  /// Truncates. NaN and values out of range give the most negative integer.
  constexpr std::int64_t to_int() const {
    if (!is_floating_point()) return bits_;
    const double value = to_double();
    return value >= -0x1p63 && value < 0x1p63 ? static_cast<std::int64_t>(value) : INT64_MIN;
  }
  constexpr bool to_bool() const { return is_floating_point() ? to_double() != 0 : bits_ != 0; }

  /// The same kind and the same bits, so NaN is identical to itself and 1 is not identical to 1.0.
  constexpr bool identical(Scalar other) const {
    return kind_ == other.kind_ && bits_ == other.bits_;
  }

 private:
  friend class Argument;
  constexpr Scalar(std::int64_t bits, Kind kind) : bits_(bits), kind_(kind) {}

  std::int64_t bits_ = 0;
  Kind kind_ = Kind::integer;
  bool exceeds_int64_ = false;
};

/// Python's spelling: "True", "3", "3.0".
std::string to_string(Scalar value);

}  // namespace ridgeline
