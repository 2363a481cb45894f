// Writing the lab's files, with errors that name them.
#pragma once

#include <filesystem>

#include "lab/results/formats.h"

namespace ridgeline::lab {

/// As `write_results` does, for any text.
void write_file(const std::filesystem::path& path, const core::Writer& writer);

/// Throws RuntimeError with the path as its user spelt it.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, std::error_code cause);

}  // namespace ridgeline::lab
