// The state of the process's threads while something is timed.
#pragma once

#include <utility>
#include <vector>

#include "ridgeline/threads.h"

namespace ridgeline::lab {

/// For a scope, sets the thread count of Ridgeline and of each OpenMP runtime and BLAS that is
/// loaded.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ~ThreadCount();
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  /// The setter and the former count of each library that had another.
  std::vector<std::pair<void (*)(int), int>> changed_;
};

/// Waits until no other thread of this process is running, whichever library owns it. A thread
/// that outlasts the longest spin of any OpenMP runtime is never waited for again.
void wait_for_idle_threads();

}  // namespace ridgeline::lab
