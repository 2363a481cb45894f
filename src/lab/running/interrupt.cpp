#include "lab/running/interrupt.h"

#include <atomic>

namespace ridgeline::lab {
namespace {

std::atomic<int> received = 0;

}  // namespace

InterruptScope::InterruptScope() {
  received = 0;
  struct sigaction action{};
  action.sa_handler = [](int signal) { received = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    sigaction(signals[i], nullptr, &before_[i]);
    // Under nohup, a hang-up stays ignored.
    if (before_[i].sa_handler != SIG_IGN) sigaction(signals[i], &action, nullptr);
  }
}

InterruptScope::~InterruptScope() {
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &before_[i], nullptr);
}

int interrupting_signal() { return received; }

void throw_if_interrupted() {
  if (received != 0) throw Interrupted();
}

}  // namespace ridgeline::lab
