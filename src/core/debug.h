// Switches for people who want to see, or check, what the engine does.
#pragma once

#include <fmt/format.h>

#include <chrono>

namespace ridgeline::core {

/// Each is read once from the environment, and is on unless it is unset, empty or 0.
struct DebugSwitches {
  bool log;     ///< RIDGELINE_DEBUG: log each trace, guard failure, plan and compile
  bool verify;  ///< RIDGELINE_VERIFY: run the verifiers after each pass
  bool perf;    ///< RIDGELINE_PERF, or a process that perf has started: name generated code for it
};
const DebugSwitches& debug();

/// Writes a line to standard error, with the time of day, and `seconds` if that is not 0.
void write_log(std::string_view event, double seconds = 0);

/// Logs an event with the time since this was constructed.
class LogTimer {
 public:
  template <class... Values>
  void log(fmt::format_string<Values...> format, Values&&... values) const {
    if (!debug().log) return;
    write_log(fmt::format(format, std::forward<Values>(values)...),
              std::chrono::duration<double>(Clock::now() - start_).count());
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace ridgeline::core
