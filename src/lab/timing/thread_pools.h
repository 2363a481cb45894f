// The libraries in this process that have threads of their own.
#pragma once

#include <vector>

namespace ridgeline::lab {

struct ThreadPool {
  int (*get)();
  void (*set)(int count);

  friend bool operator==(ThreadPool, ThreadPool) = default;
};

/// Ridgeline's first, then those of OpenMP, OpenBLAS, MKL and FlexiBLAS, whoever has loaded them.
std::vector<ThreadPool> loaded_thread_pools();

}  // namespace ridgeline::lab
