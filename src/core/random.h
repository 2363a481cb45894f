// What the random factories and the operators of the same names both check.
#pragma once

#include <cstdint>

#include "ridgeline/dtype.h"

namespace ridgeline::core {

/// The significant bits of a floating dtype. Throws TypeError for any other.
int random_precision(DType dtype);

/// Throws ValueError if no integer is in [low, high), or `dtype` cannot hold them all.
void check_random_range(std::int64_t low, std::int64_t high, DType dtype);

}  // namespace ridgeline::core
