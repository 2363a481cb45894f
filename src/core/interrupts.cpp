#include "core/interrupts.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace ridgeline::core {
namespace {

using namespace std::chrono_literals;

/// A poll may wait some milliseconds for Python's lock, while all our threads stand idle.
constexpr auto poll_interval = 100ms;
/// Threads wait for each other after each round, which shorter rounds would pay for more often. A
/// longer one would leave less room for data on which the same code is many times slower.
constexpr auto round_time = 20ms;
/// A thread's share of the first round, which takes from half a millisecond to a few tens. Work
/// that fits in a core's own caches is then mostly a single round, and so finds its data where the
/// last call left it.
constexpr double first_round_instructions = 1 << 24;

[[gnu::tls_model("initial-exec")]] constinit thread_local InterruptPolling* polling = nullptr;

/// It ticks only every few milliseconds, and is several times cheaper to read than `steady_clock`.
std::chrono::nanoseconds coarse_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

InterruptPolling::InterruptPolling(void (*poll)())
    : poll_(poll), previous_(std::exchange(polling, poll != nullptr ? this : nullptr)) {}

InterruptPolling::~InterruptPolling() { polling = previous_; }

void poll_if_due() {
  InterruptPolling* const scope = polling;
  if (scope == nullptr) return;
  if (scope->due_ != 0ns) {
    if (coarse_now() < scope->due_) return;
    const InterruptPolling not_within_a_poll(nullptr);
    scope->poll_();
  }
  scope->due_ = coarse_now() + poll_interval;
}

void interruptible_for(std::int64_t count, std::int64_t grain, double instructions_each,
                       detail::RangeFunction body, const void* context) {
  if (polling == nullptr ||
      static_cast<double>(count) * instructions_each <= first_round_instructions) {
    return detail::parallel_for(count, grain, body, context);
  }
  // In each round, every thread gets the same number of grains.
  const std::int64_t grain_for_all = grain * get_num_threads();
  auto grains = static_cast<std::int64_t>(
      std::max(1.0, first_round_instructions / instructions_each / static_cast<double>(grain)));
  for (std::int64_t done = 0; done < count;) {
    poll_if_due();
    // A short remainder is not worth a round of its own.
    const std::int64_t wanted = grains * grain_for_all;
    const std::int64_t length = count - done < 2 * wanted ? count - done : wanted;
    const auto start = coarse_now();
    ridgeline::parallel_for(length, grain, [&](std::int64_t begin, std::int64_t end) {
      body(context, done + begin, done + end);
    });
    done += length;
    const auto elapsed = coarse_now() - start;
    if (elapsed < round_time / 2) {
      grains *= 2;
    } else if (elapsed > 2 * round_time) {
      grains = std::max<std::int64_t>(1, grains / (elapsed / round_time));
    }
  }
}

}  // namespace ridgeline::core
