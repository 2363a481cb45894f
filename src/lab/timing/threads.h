// The state of the process's threads while something is timed.
#pragma once

#include "ridgeline/threads.h"

namespace ridgeline::lab {

/// Sets the thread count for a scope.
class ThreadCount {
 public:
  explicit ThreadCount(int count) { change_to(count); }
  ~ThreadCount() { change_to(before_); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

 private:
  static void change_to(int count) {
    if (count != get_num_threads()) set_num_threads(count);
  }

  int before_ = get_num_threads();
};

/// Waits until no other thread of this process is running, whichever library owns it. A thread
/// that outlasts the longest spin of any OpenMP runtime is never waited for again.
void wait_for_idle_threads();

}  // namespace ridgeline::lab
