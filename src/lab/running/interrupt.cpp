#include "lab/running/interrupt.h"

#include <atomic>
#include <chrono>

namespace ridgeline::lab {
namespace {

std::atomic<int> received = 0;
std::atomic<std::chrono::steady_clock::time_point> first_received;

void on_signal(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (received == 0) {
    first_received = now;
    received = signal;
  } else if (signal == SIGINT && now - first_received.load() > std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

InterruptScope::InterruptScope() {
  received = 0;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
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
