// Values that are made on first use.
#pragma once

#include <atomic>

namespace ridgeline::detail {

template <class T, class Make>
[[gnu::noinline]] T* publish_first(std::atomic<T*>& slot, const Make& make) {
  T* const made = new T(make());
  T* first = nullptr;
  if (slot.compare_exchange_strong(first, made)) return made;
  delete made;
  return first;
}

/// The one result of the lambda `make`, never destroyed, so that it serves while the process exits.
/// A local static would do, but for its lock: a child forked while another thread held that would
/// wait for ever. Here threads that race each make a value, and all but the first drop theirs.
template <class Make>
auto& lazy(const Make& make) {
  static constinit std::atomic<decltype(make())*> slot = nullptr;
  auto* const value = slot.load(std::memory_order_acquire);
  return *(value != nullptr ? value : publish_first(slot, make));
}

}  // namespace ridgeline::detail
