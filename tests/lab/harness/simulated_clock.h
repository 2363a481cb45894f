// A clock that moves only when told to, so that tests of timing are not themselves timed.
#pragma once

#include "ridgeline/lab/clock.h"

namespace ridgeline::lab {

class SimulatedClock final : public Clock {
 public:
  /// `overhead` is the cost of reading it.
  explicit SimulatedClock(double overhead = 0) : overhead_(overhead) {}

  void start() override { elapsed_ = overhead_; }
  double stop() override { return elapsed_; }
  void advance(double seconds) { elapsed_ += seconds; }

 private:
  double overhead_;
  double elapsed_ = 0;
};

}  // namespace ridgeline::lab
