// Timing a GPU's work with events.
//
// An event that the GPU reaches before the host has queued the work would time the launch too. So
// each run is queued behind fills of a buffer twice the size of L2, which also empty that cache.
// If the GPU got through them too soon, later runs get twice as many.

#include <algorithm>
#include <map>

#include "core/fork_safe.h"
#include "core/gpu/context.h"
#include "core/transfer.h"
#include "ridgeline/factories.h"
#include "ridgeline/lab/clock.h"

namespace ridgeline::lab {
namespace {

class GpuClock final : public Clock {
 public:
  GpuClock(const cuda::Context& context, Device device)
      : evicting_(empty({2 * context.gpu.l2_bytes}, DType::uint8, device)) {}

  void start() override {
    for (int i = 0; i < fills_; ++i) core::fill_bytes({evicting_}, 0, evicting_.numel());
    const cuda::Context context(evicting_.device());
    started_.record(context.stream);
  }

  double stop() override {
    const cuda::Context context(evicting_.device());
    stopped_.record(context.stream);
    if (cuda::driver().cuEventQuery.unchecked(started_.handle()) != cuda::error_not_ready) {
      fills_ = std::min(2 * fills_, most_fills);
    }
    context.finish();
    float milliseconds = 0;
    cuda::driver().cuEventElapsedTime(&milliseconds, started_.handle(), stopped_.handle());
    return milliseconds * 1e-3;
  }

 private:
  /// No number is enough for work that waits for the GPU itself.
  static constexpr int most_fills = 32;

  Tensor evicting_;
  cuda::Event started_;
  cuda::Event stopped_;
  int fills_ = 1;
};

}  // namespace

Clock& gpu_clock(Device device) {
  const cuda::Context context(device);
  context.refuse_capture();
  const core::Locked<std::map<int, GpuClock>> clocks;
  return clocks->try_emplace(device.index, context, device).first->second;
}

}  // namespace ridgeline::lab
