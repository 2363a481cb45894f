#include "core/gpu/deferred.h"

#include <list>
#include <tuple>
#include <utility>

#include "core/fork_safe.h"

namespace ridgeline::cuda {
namespace {

struct Deferred {
  std::function<void()> release;
  Device device;
  std::unique_ptr<Event> event;
};
using Queue = core::Locked<std::list<Deferred>>;

/// The host may run far ahead of a GPU. Beyond this many it waits, so that memory stays bounded.
constexpr std::size_t most_waiting = 16;

bool is_due(Deferred& it, bool waits) {
  if (!it.event) return true;
  try {
    const PushedContext context(it.device);
    if (waits) driver().cuEventSynchronize(it.event->handle());
    return driver().cuEventQuery.unchecked(it.event->handle()) != error_not_ready;
  } catch (const std::exception&) {
    // The context is gone, or this is a forked child, which must keep off the driver.
    std::ignore = it.event.release();
    return true;
  }
}

}  // namespace

constinit std::atomic<bool> any_deferred = false;

void defer(std::function<void()> release, Device device, std::unique_ptr<Event> event) {
  Queue()->push_back({std::move(release), device, std::move(event)});
  any_deferred = true;
}

void release_finished() noexcept {
  if (!any_deferred.exchange(false)) return;
  std::list<Deferred> waiting = std::exchange(*Queue(), {});
  std::size_t left = waiting.size();
  std::erase_if(waiting, [&](Deferred& it) {
    return is_due(it, left-- > most_waiting) && (it.release(), true);
  });
  if (waiting.empty()) return;
  const Queue queue;
  queue->splice(queue->begin(), waiting);
  any_deferred = true;
}

}  // namespace ridgeline::cuda
