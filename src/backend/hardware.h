// The machine that back ends plan for. Tests make one up, to reach every path with small tensors.
#pragma once

#include <cstdint>

namespace ridgeline::backend {

struct Hardware {
  int vector_bytes = 0;
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t last_level_bytes = 0;
  int processors = 1;
  /// How many streams a CPU's own prefetcher follows faster than software prefetches can.
  int followed_streams = 0;
  /// A GPU's indices have 32 bits up to here. The margin is for a thread block's idle threads.
  std::int64_t narrow_elements = (std::int64_t{1} << 31) - (1 << 16);
  /// The most threads of a GPU that share a row. Each of this many may have 128 registers.
  int team_threads = 512;
};

}  // namespace ridgeline::backend
