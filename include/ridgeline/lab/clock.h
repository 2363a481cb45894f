// The source of time.
#pragma once

#include "ridgeline/device.h"

namespace ridgeline::lab {

/// A stopwatch. A clock for asynchronous work, such as a GPU's, waits for that work in `stop`.
class Clock {
 public:
  virtual ~Clock();
  virtual void start() = 0;
  /// Seconds since `start`.
  virtual double stop() = 0;
};

/// The calling thread's stopwatch on the system's monotonic clock.
Clock& wall_clock();

/// Times the work on a GPU's current stream, for one thread at a time. `start` empties the GPU's L2
/// cache, and the time leaves out the launch's latency. Throws RuntimeError.
Clock& gpu_clock(Device device);

}  // namespace ridgeline::lab
