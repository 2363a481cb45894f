// Compiling in a process that may not make executable memory.

#include "support/confinement.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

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
