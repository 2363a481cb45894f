// Choosing a unit for a time.
#pragma once

#include <string_view>

namespace ridgeline::lab {

struct TimeUnit {
  std::string_view symbol;
  std::string_view plural;
  double seconds;
};

/// The largest unit in which the time is 1 or more.
inline TimeUnit unit_for(double seconds) {
  if (seconds < 1e-6) return {"ns", "nanoseconds", 1e-9};
  if (seconds < 1e-3) return {"us", "microseconds", 1e-6};
  if (seconds < 1) return {"ms", "milliseconds", 1e-3};
  return {"s", "seconds", 1};
}

}  // namespace ridgeline::lab
