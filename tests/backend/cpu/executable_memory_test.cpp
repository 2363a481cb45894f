// Compiling in a process that may not make executable memory.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support/engine.h"

namespace ridgeline::test {
namespace {

/// From now on, this thread's mmap and mprotect fail if they ask for PROT_EXEC.
void forbid_executable_memory() {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(steps), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    return;
  }
  std::perror("seccomp");
  std::_Exit(2);
}

/// Prints the error of a call that must be compiled. Exits with 0 if earlier code still runs.
[[noreturn]] void compile_when_forbidden(bool has_compiled) {
  const Tensor x = ones({5});
  if (has_compiled) static_cast<void>(x * x);
  forbid_executable_memory();
  try {
    static_cast<void>(has_compiled ? lgamma(x) : x + x);
  } catch (const RuntimeError& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(!has_compiled || (x * x).select(0, 4).item().to_int() == 1 ? 0 : 1);
}

TEST(ExecutableMemory, WhereItIsForbiddenTheErrorSaysSoAndNamesExport) {
  // Each child starts afresh, with no code from earlier tests.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const char* const message = "this process may not make executable memory.*ridgeline export";
  EXPECT_EXIT(compile_when_forbidden(false), testing::ExitedWithCode(0), message);
  EXPECT_EXIT(compile_when_forbidden(true), testing::ExitedWithCode(0), message);
}

}  // namespace
}  // namespace ridgeline::test
