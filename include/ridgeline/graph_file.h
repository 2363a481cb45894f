// Kernels in files, usually named *.rlg. docs/graph-files.md has the format and its limits.
#pragma once

#include <filesystem>

#include "ridgeline/kernel.h"

namespace ridgeline {

/// Writes the kernel's graph, and the tensors that it has captured as they are now. If it fails, an
/// earlier file at `path` stays as it was. Throws ValueError for a kernel that could not be loaded.
void save(const Kernel& kernel, const std::filesystem::path& path);

/// Runs no code from the file, and compiles nothing. Throws RuntimeError if the file cannot be
/// read. Errors about its contents give the file, line and column.
Kernel load(const std::filesystem::path& path);

}  // namespace ridgeline
