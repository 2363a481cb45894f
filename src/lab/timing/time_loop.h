// Timing a number of calls with a clock.
#pragma once

#include <cstdint>

#include "ridgeline/lab/clock.h"

namespace ridgeline::lab {

/// The seconds that `count` calls take, when `loop(n)` makes n of them and `at_once` are timed
/// together. `prepare()` runs before each `loop`, and is not timed.
double time_loop(Clock& clock, std::int64_t count, std::int64_t at_once, const auto& loop,
                 const auto& prepare) {
  double seconds = 0;
  for (; count > 0; count -= at_once) {
    prepare();
    clock.start();
    loop(at_once);
    seconds += clock.stop();
  }
  return seconds;
}

}  // namespace ridgeline::lab
