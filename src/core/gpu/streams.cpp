#include "core/gpu/streams.h"

#include <map>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/per_thread.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cuda {
namespace {

/// By device. Null stands for the default stream.
using CurrentStreams = std::array<std::shared_ptr<Timeline>, UINT8_MAX + 1>;
constinit thread_local CurrentStreams* current_streams = nullptr;

struct Timelines : std::map<std::pair<std::uint8_t, Stream>, std::weak_ptr<Timeline>> {};

std::shared_ptr<Timeline> timeline_of(Device device, Stream stream) {
  const core::Locked<Timelines> all;
  const Timelines::key_type key{device.index, stream};
  if (const auto found = all->find(key); found == all->end()) {
    std::erase_if(*all, [](const auto& it) { return it.second.expired(); });
  } else if (std::shared_ptr<Timeline> known = found->second.lock()) {
    return known;
  }
  auto timeline = std::make_shared<Timeline>(device, stream);
  (*all)[key] = timeline;
  return timeline;
}

}  // namespace

Timeline::~Timeline() {
  // A forked child must keep off the driver.
  if (!is_usable(device_)) std::ignore = left_.release();
}

const std::shared_ptr<Timeline>& Timeline::current(Device device) {
  if (current_streams != nullptr && (*current_streams)[device.index])
    return (*current_streams)[device.index];
  // The default stream needs no event, so one timeline serves all GPUs.
  return detail::lazy(
      [] { return std::make_shared<Timeline>(Device{DeviceType::cuda, 0}, nullptr); });
}

bool Timeline::is_captured() {
  const std::lock_guard lock(mutex_);
  return is_live() ? is_capturing(stream_) : is_lost_ && is_capturing(current_stream(device_));
}

void Timeline::precede(const PushedContext& context, Stream waiter) {
  const std::lock_guard lock(mutex_);
  if (is_live()) context.order(waiter, stream_);
  if (left_) driver().cuStreamWaitEvent(waiter, left_->handle(), 0);
  if (is_lost_) driver().cuCtxSynchronize();
  is_lost_ = false;
}

void Timeline::enter() noexcept {
  const std::lock_guard lock(mutex_);
  if (scopes_ == 0 && left_) {
    // The handle may now be another stream's. A capture cannot wait, and the event then stays.
    try {
      const PushedContext context(device_);
      if (!is_capturing(stream_)) {
        driver().cuStreamWaitEvent(stream_, left_->handle(), 0);
        left_.reset();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Any work on the stream will fail in the same way.
    }
  }
  ++scopes_;
}

void Timeline::leave(bool is_needed) noexcept {
  const std::lock_guard lock(mutex_);
  if (--scopes_ > 0 || !is_needed) return;
  try {
    const PushedContext context(device_);
    if (is_capturing(stream_)) {
      // The event is still there if the scope began during the capture, and then no work is newer.
      is_lost_ |= !left_;
      return;
    }
    if (left_) driver().cuStreamWaitEvent(stream_, left_->handle(), 0);
    left_ = std::make_unique<Event>(event_without_timing);
    left_->record(stream_);
  } catch (const std::exception&) {
    is_lost_ = true;
  }
}

Stream current_stream(Device device) { return Timeline::current(device)->stream(); }

StreamScope::StreamScope(Device device, Stream stream) : device_(device) {
  check_usable(device);
  const auto handle = reinterpret_cast<std::uintptr_t>(stream);
  if (handle == per_thread_stream_handle) {
    fail<ValueError>("the per-thread default stream is not supported; create a stream");
  }
  if (stream != nullptr && handle != legacy_stream_handle) {
    own_ = timeline_of(device, stream);
    own_->enter();
  }
  if (current_streams != nullptr || core::create_for_thread(current_streams) != nullptr)
    previous_ = std::exchange((*current_streams)[device.index], own_);
}

StreamScope::~StreamScope() {
  if (current_streams != nullptr) (*current_streams)[device_.index] = std::move(previous_);
  if (own_) own_->leave(own_.use_count() > 1);
}

}  // namespace ridgeline::cuda
