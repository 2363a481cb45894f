// Letting a front end stop a long call, as Python does on Ctrl-C.
//
// Long loops run in rounds. Between two rounds no other thread is at work, so the front end may run
// any code there, fork, or throw. The threads need no flag to watch, whichever library owns them.
#pragma once

#include <chrono>
#include <cstdint>

#include "ridgeline/threads.h"

namespace ridgeline::core {

/// While it lives, long work on this thread calls `poll` about ten times a second, with no lock
/// held. An exception from `poll` ends the work, and leaves its outputs partly written.
class InterruptPolling {
 public:
  /// Null turns polling off.
  explicit InterruptPolling(void (*poll)());
  InterruptPolling(const InterruptPolling&) = delete;
  ~InterruptPolling();

 private:
  friend void poll_if_due();

  void (*poll_)();
  InterruptPolling* previous_;
  std::chrono::nanoseconds due_{};  ///< zero until the first chance, so a short call reads no clock
};

/// A place where the work may stop. It costs a few nanoseconds unless a poll is due.
void poll_if_due();

void interruptible_for(std::int64_t count, std::int64_t grain, double instructions_each,
                       detail::RangeFunction body, const void* context);

/// `parallel_for` with places to stop. `instructions_each` estimates the cost of one index. It only
/// sizes the first round, and the clock sizes the others.
template <class Body>
void interruptible_for(std::int64_t count, std::int64_t grain, double instructions_each,
                       const Body& body) {
  const auto call = [](const void* context, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  interruptible_for(count, grain, instructions_each, call, &body);
}

}  // namespace ridgeline::core
