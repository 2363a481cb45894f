// Writing a file so that no reader sees half of it.
#pragma once

#include <filesystem>
#include <functional>

#include "lab/results/formats.h"

namespace ridgeline::lab {

/// Gives its text to a sink.
using Writer = std::function<void(const Sink&)>;

/// As `write_results` does, for any text.
void write_file(const std::filesystem::path& path, const Writer& writer);

}  // namespace ridgeline::lab
