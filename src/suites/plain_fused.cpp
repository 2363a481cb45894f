#include "suites/plain_fused.h"

#include <cstdlib>
#include <new>

#include "core/sanitizers.h"

namespace ridgeline::benchmarks {

// The loop gets the host's widest vectors, as the engine's does. The loader makes that choice, and
// would crash if the code for it were instrumented.
#if defined(__x86_64__) && !RIDGELINE_HAS_FEATURE(address_sanitizer)
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
float* plain_fused(const float* a, const float* b, std::int64_t count) {
  auto* const result = static_cast<float*>(std::malloc(count * sizeof(float)));
  if (result == nullptr) throw std::bad_alloc();
  for (std::int64_t i = 0; i < count; ++i) result[i] = a[i] * (a[i] * b[i]);
  return result;
}

}  // namespace ridgeline::benchmarks
