// The source of time.
#pragma once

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

}  // namespace ridgeline::lab
