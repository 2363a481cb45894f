// Each thread's current streams, and waiting for one that the user may have destroyed since.
#pragma once

#include <memory>
#include <mutex>

#include "core/gpu/context.h"

namespace ridgeline::cuda {

/// The work that we have given a stream. Its handle is sure to be valid only while a StreamScope
/// has it, so the last one to end records an event that stands for it.
class Timeline {
 public:
  Timeline(Device device, Stream stream) : device_(device), stream_(stream) {}
  Timeline(const Timeline&) = delete;
  ~Timeline();

  /// That of this thread's current stream.
  static const std::shared_ptr<Timeline>& current(Device device);

  Stream stream() const { return stream_; }
  /// Whether the stream is being captured, and so cannot be waited for. Needs a context.
  bool is_captured();
  /// Makes later work on `waiter` wait for all work so far. Throws RuntimeError if `is_captured`.
  void precede(const PushedContext& context, Stream waiter);

  // A StreamScope begins and ends. `is_needed` says that tensors remember the stream.
  void enter() noexcept;
  void leave(bool is_needed) noexcept;

 private:
  /// Whether the handle is valid and has all the work behind it.
  bool is_live() const { return stream_ == nullptr || scopes_ > 0; }

  Device device_;
  Stream stream_;
  std::mutex mutex_;
  int scopes_ = 0;
  std::unique_ptr<Event> left_;  ///< recorded when the last scope ended
  bool is_lost_ = false;  ///< that could not be done, so only waiting for the whole GPU will do
};

}  // namespace ridgeline::cuda
