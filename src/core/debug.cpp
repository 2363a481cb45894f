#include "core/debug.h"

#include <fmt/chrono.h>

#include "core/machine.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::core {

const DebugSwitches& debug() {
  const auto is_on = [](const char* it) {
    return !environment(it).empty() && environment(it) != "0";
  };
  return detail::lazy([&] {
    return DebugSwitches{is_on("RIDGELINE_DEBUG"), is_on("RIDGELINE_VERIFY"),
                         is_on("RIDGELINE_PERF") || is_on("PERF_BUILDID_DIR")};
  });
}

void write_log(std::string_view event, double seconds) {
  using namespace std::chrono;
  const auto now = duration_cast<milliseconds>(system_clock::now().time_since_epoch());
  const std::string took = seconds > 0 ? fmt::format(" ({:.3f} ms)", 1e3 * seconds) : "";
  // Unlike fmt::print, this does not throw if standard error is closed.
  std::fputs(fmt::format("[ridgeline {:%T} UTC] {}{}\n", now % days(1), event, took).c_str(),
             stderr);
}

}  // namespace ridgeline::core
