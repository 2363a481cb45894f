// a * (a * b) as one would write it in C++. It has a file to itself so that it is never inlined.
#pragma once

#include <cstdint>

namespace ridgeline::benchmarks {

/// The result is from `malloc`, and the caller frees it.
float* plain_fused(const float* a, const float* b, std::int64_t count);

}  // namespace ridgeline::benchmarks
