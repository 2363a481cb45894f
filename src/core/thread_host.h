// Running parallel_for on another library's threads, whose workers would otherwise spin beside
// ours.
#pragma once

namespace ridgeline::core {

struct ThreadHost {
  /// The most threads that the host wants used.
  int (*count)();
  /// Calls `work(data)` on each thread of a team, the caller among them, and waits for all.
  void (*run)(void (*work)(void*), void* data);
  /// The calling thread's place in that team.
  int (*index)();
};

/// While it lives, this thread's parallel_for uses the host. A forked child has lost the host's
/// threads, and so uses ours.
class HostedThreads {
 public:
  explicit HostedThreads(const ThreadHost* host);
  HostedThreads(const HostedThreads&) = delete;
  ~HostedThreads();

 private:
  const ThreadHost* previous_;
};

}  // namespace ridgeline::core
