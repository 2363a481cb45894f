#include "ir/primitives.h"

#include <limits>

namespace ridgeline::ir {

Scalar identity(Reduction::Kind kind, DType dtype) {
  if (kind == Reduction::Kind::product) return 1;
  const bool wants_highest = kind == Reduction::Kind::minimum;
  if (!wants_highest && kind != Reduction::Kind::maximum) return 0;
  if (is_floating_point(dtype)) {
    return (wants_highest ? 1 : -1) * std::numeric_limits<double>::infinity();
  }
  if (dtype == DType::uint8 || dtype == DType::bool_) return wants_highest ? UINT8_MAX : 0;
  const std::int64_t highest = INT64_MAX >> (64 - 8 * itemsize(dtype));
  return wants_highest ? highest : -highest - 1;
}

}  // namespace ridgeline::ir
