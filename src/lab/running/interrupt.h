// Stopping a long run without losing what it has finished.
#pragma once

#include <array>
#include <csignal>

namespace ridgeline::lab {

/// While one lives, these signals only set `interrupting_signal`. Another Ctrl-C a second later
/// ends the process. One that comes sooner does not, since `timeout` and job schedulers send theirs
/// twice.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  static constexpr std::array signals = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

 private:
  std::array<struct sigaction, signals.size()> before_{};
};

/// 0 if there has been none.
int interrupting_signal();

/// Unwinds to the code that keeps the results. It is no std::exception, which would fail a case.
struct Interrupted {};

void throw_if_interrupted();

}  // namespace ridgeline::lab
