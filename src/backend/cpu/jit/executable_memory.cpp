#include "backend/cpu/jit/executable_memory.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "core/fail.h"

namespace ridgeline::cpu {

void check_executable_memory() {
  // LLVM takes the same two steps. It will report a lack of memory by itself.
  void* const page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return;
  const int cause = mprotect(page, 1, PROT_READ | PROT_EXEC) == 0 ? 0 : errno;
  munmap(page, 1);
  if (cause == 0 || cause == ENOMEM) return;
  fail<RuntimeError>(
      "this process may not make executable memory (mprotect: {}), so no kernel can be compiled in "
      "it; compile ahead of time with \"ridgeline export\", as docs/cpp.md describes",
      std::generic_category().message(cause));
}

}  // namespace ridgeline::cpu
