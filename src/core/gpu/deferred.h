// Releases that wait for a GPU. They may run the user's code, such as a Python finaliser, so they
// run only where that is safe: never in the middle of a call, nor on the driver's own threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "core/gpu/context.h"

namespace ridgeline::cuda {

/// Has `release` run by a later `release_finished`, once the device has reached `event`, if any.
void defer(std::function<void()> release, Device device = {}, std::unique_ptr<Event> event = {});

/// A hint, for a warm path to test before it calls `release_finished`.
extern constinit std::atomic<bool> any_deferred;

void release_finished() noexcept;

}  // namespace ridgeline::cuda
