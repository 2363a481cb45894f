// Command lines that people can paste.
#pragma once

#include <span>
#include <string>

namespace ridgeline::lab {

/// Quoted so that a POSIX shell reads exactly these words.
std::string shell_command(std::span<const std::string> words);

}  // namespace ridgeline::lab
