// The workloads that `ridgeline bench` runs. No reference or checker here goes through the engine.
#pragma once

#include <vector>

#include "ridgeline/lab/benchmark.h"

namespace ridgeline::benchmarks {

lab::Benchmark dropout_suite();
lab::Benchmark binary_broadcast_suite();
lab::Benchmark binary_suite();
lab::Benchmark repeat_suite();
lab::Benchmark fused_suite();
lab::Benchmark layouts_suite();

inline std::vector<lab::Benchmark> all_suites() {
  return {dropout_suite(), binary_broadcast_suite(), binary_suite(), repeat_suite(),
          fused_suite(),   layouts_suite()};
}

}  // namespace ridgeline::benchmarks
