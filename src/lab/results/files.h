// Writing the lab's files, with errors that name them.
#pragma once

#include <filesystem>

#include "lab/results/formats.h"

namespace ridgeline::lab {

/// As `write_results` does, for any text.
void write_file(const std::filesystem::path& path, const core::Writer& writer);

}  // namespace ridgeline::lab
