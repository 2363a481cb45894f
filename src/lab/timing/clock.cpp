#include "ridgeline/lab/clock.h"

#include <chrono>

#include "ridgeline/detail/lazy.h"

namespace ridgeline::lab {
namespace {

class WallClock final : public Clock {
 public:
  void start() override { started = std::chrono::steady_clock::now(); }
  double stop() override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  }

 private:
  static inline thread_local std::chrono::steady_clock::time_point started;
};

}  // namespace

Clock::~Clock() = default;

Clock& wall_clock() {
  return ridgeline::detail::lazy([] { return WallClock(); });
}

}  // namespace ridgeline::lab
