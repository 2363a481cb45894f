#include "lab/running/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "lab/results/text.h"

namespace ridgeline::lab {

int terminal_columns(int descriptor) {
  winsize terminal{};
  if (ioctl(descriptor, TIOCGWINSZ, &terminal) != 0) return 0;
  return terminal.ws_col > 0 ? terminal.ws_col : 80;
}

void Progress::show(int step, int steps, std::string_view text) {
  // A line that wraps could not be erased.
  const int width = terminal_columns(STDERR_FILENO) - 1;
  if (width < 0) return;
  fmt::print(stderr, "\r{:.{}}\033[K", fmt::format("[{}/{}] {}", step, steps, printable(text)),
             width);
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace ridgeline::lab
