// Forking while another thread is in the engine.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "ridgeline/ridgeline.h"
#include "support/tensors.h"

namespace ridgeline::test {
namespace {

/// Needs all that is set up on first use: the allocator, the pool, the generator, the operator
/// table, both kinds of operator function, the compiler and the math library.
bool computes() {
  const Tensor zeros = rand({1 << 16}) * 0;
  return sum(cos(zeros)).item().to_double() == 1 << 16;
}

/// Forks again and again while another thread makes the process's first calls, and exits with the
/// number of children that could not make the same calls.
[[noreturn]] void fork_during_first_calls() {
  constexpr std::size_t max_children = 12;
  std::atomic<bool> started = false;
  std::thread first_user([&] {
    started = true;
    computes();
  });
  while (!started) std::this_thread::yield();

  std::vector<pid_t> children;
  while (children.size() < max_children) {
    children.push_back(fork());
    if (children.back() == 0) {
      alarm(60);
      _exit(computes() ? 0 : 1);
    }
  }
  first_user.join();

  int failures = 0;
  for (const pid_t child : children) {
    int status = 1;
    waitpid(child, &status, 0);
    failures += status != 0 ? 1 : 0;
  }
  _exit(failures);
}

TEST(Fork, AChildDoesNotWaitForAnotherThreadsFirstCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process each time, with nothing set up.
  for (int i = 0; i < 5; ++i) {
    ASSERT_EXIT(fork_during_first_calls(), testing::ExitedWithCode(0), "");
  }
}

}  // namespace
}  // namespace ridgeline::test
