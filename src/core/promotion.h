// What follows from the table of dtypes, and PyTorch's type promotion.
#pragma once

#include <array>
#include <optional>

#include "core/fail.h"
#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"

namespace ridgeline::core {

constexpr Scalar::Kind kind_of(DType dtype) {
  if (dtype == DType::bool_) return Scalar::Kind::boolean;
  return is_floating_point(dtype) ? Scalar::Kind::floating : Scalar::Kind::integer;
}

/// The dtype that a plain number becomes when nothing else decides.
constexpr DType default_dtype(Scalar::Kind kind) {
  if (kind == Scalar::Kind::boolean) return DType::bool_;
  return kind == Scalar::Kind::integer ? DType::int64 : DType::float32;
}

constexpr bool is_signed(DType dtype) {
  return detail::facts(dtype).kind >= detail::DTypeFacts::Kind::signed_integer;
}

/// The greatest value of bool or of an integer dtype; for uint64, its bits.
constexpr std::int64_t highest(DType dtype) {
  return static_cast<std::int64_t>(UINT64_MAX >> (64 - detail::facts(dtype).digits));
}

/// Half types, which here include the float8 ones, compute in float32.
constexpr DType compute_dtype(DType dtype) {
  return is_floating_point(dtype) && itemsize(dtype) < 4 ? DType::float32 : dtype;
}

/// Throws TypeError where PyTorch has no rule: for a float8 type beside any other, and for an
/// unsigned type of over 8 bits beside another integer type or bool.
constexpr DType promote(DType a, DType b) {
  const DType low = a < b ? a : b;
  const DType high = a < b ? b : a;
  if (high > DType::float64 && low != high) {
    if (is_floating_point(low) && !is_floating_point(high)) return low;
    fail<TypeError>("{} and {} have no common dtype; convert one of them first", name(a), name(b));
  }
  if (low == DType::uint8 && high == DType::int8) return DType::int16;
  if (low == DType::float16 && high == DType::bfloat16) return DType::float32;
  return high;
}

/// Whether a result of dtype `from` may be written to an output of dtype `to`.
constexpr bool can_cast(DType from, DType to) { return kind_of(from) <= kind_of(to); }

/// Gathers operands, and gives their common dtype. A lower rank counts only if its kind is higher.
class Promotion {
 public:
  enum class Rank : std::uint8_t { tensor, zero_dim_tensor, number };

  constexpr void add(Rank rank, DType dtype) {
    std::optional<DType>& known = by_rank_[static_cast<std::size_t>(rank)];
    known = promote(known.value_or(dtype), dtype);
  }

  /// Requires an operand.
  constexpr DType result() const {
    std::optional<DType> best;
    for (const std::optional<DType>& dtype : by_rank_) {
      if (dtype && (!best || kind_of(*dtype) > kind_of(*best))) best = dtype;
    }
    return best.value();
  }

 private:
  std::array<std::optional<DType>, 3> by_rank_;
};

}  // namespace ridgeline::core
