// Whether this process may run code that it generates.
#pragma once

namespace ridgeline::cpu {

/// Throws RuntimeError if it may not, which LLVM would report as a symbol that it cannot find. A
/// process can lose that right at any time, so this asks the system afresh, in three calls.
void check_executable_memory();

}  // namespace ridgeline::cpu
