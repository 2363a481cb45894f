// Refusals that must come before memory runs out, and without a long wait.
#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <iostream>

#include "ridgeline/error.h"

namespace ridgeline::test {

/// Leaves this process that much more address space. The limit on time is far above any machine's
/// need, and only ends work that grows out of proportion.
inline void cap_resources(rlim_t mebibytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (mebibytes << 20);
  const rlimit memory{bytes, bytes};
  const rlimit seconds{60, 60};
  if (setrlimit(RLIMIT_AS, &memory) != 0 || setrlimit(RLIMIT_CPU, &seconds) != 0) _exit(2);
}

/// Runs `body` under that cap, prints its ValueError and exits with 0.
template <class Body>
[[noreturn]] void exit_on_refusal(rlim_t mebibytes, const Body& body) {
  cap_resources(mebibytes);
  try {
    body();
  } catch (const ValueError& error) {
    std::cerr << error.what();
    _exit(0);
  }
  _exit(1);
}

}  // namespace ridgeline::test

/// In a child that may grow by `mebibytes`, the statement throws a ValueError that has `text`.
#define EXPECT_REFUSED(mebibytes, statement, text)                             \
  EXPECT_EXIT(ridgeline::test::exit_on_refusal(mebibytes, [&] { statement; }), \
              testing::ExitedWithCode(0), testing::HasSubstr(text))
