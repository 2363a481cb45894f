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
  /// Whether a forked child gets a new team, rather than wait for ever on the parent's.
  bool survives_fork;
};

/// While it lives, this thread's parallel_for uses the host, unless that was lost in a fork.
class HostedThreads {
 public:
  explicit HostedThreads(const ThreadHost* host);
  HostedThreads(const HostedThreads&) = delete;
  ~HostedThreads();

 private:
  const ThreadHost* previous_;
};

}  // namespace ridgeline::core
