// A GPU's roof: the driver's own copy and fill, timed as the case is.

#include "core/transfer.h"
#include "lab/roof/roof.h"
#include "lab/timing/time_loop.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

Timer one_by_one(Device device, std::function<void()> call) {
  return Timer::of_blocks([&clock = gpu_clock(device), call = std::move(call)](std::int64_t count) {
    return time_loop(clock, count, 1, [&](std::int64_t) { call(); }, [] {});
  });
}

}  // namespace

std::vector<Timer> gpu_roof_timers(Traffic traffic, Device device) {
  const std::int64_t half = probed_bytes(traffic) / 2;
  const Tensor memory = zeros({2, half}, DType::uint8, device);
  std::vector timers = {
      one_by_one(device, [=] { core::copy_bytes({memory, half}, {memory}, half); })};
  if (traffic.bytes_written > traffic.bytes_read) {
    timers.push_back(one_by_one(device, [=] { core::fill_bytes({memory}, 1, 2 * half); }));
  }
  return timers;
}

}  // namespace ridgeline::lab
