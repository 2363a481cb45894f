#include "backend/cpu/perf_map.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "backend/cpu/jit/compiler.h"

namespace ridgeline::cpu {
namespace {

/// Other compilers in the process append to the same file. Without it, code only lacks its names.
void append_to_map(const std::string& line) {
  const int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return;
  dprintf(file, "%s\n", line.c_str());
  close(file);
}

}  // namespace

void name_for_perf(const LoopPlan& plan, std::string_view operators) {
  for (const Nest& nest : plan.nests) {
    const std::shared_ptr<const Code> code = code_for(nest.code);
    if (code->is_named.exchange(true)) continue;
    append_to_map(fmt::format("{:x} {:x} ridgeline: {}",
                              reinterpret_cast<std::uintptr_t>(code->function), code->bytes,
                              operators));
  }
  if (plan.shortcut) name_for_perf(*plan.shortcut, operators);
}

}  // namespace ridgeline::cpu
