// What writing to a path would touch.
#pragma once

#include <filesystem>
#include <optional>

namespace ridgeline::lab {

struct Destination {
  /// Absolute, and past any symbolic links, so that replacing the file keeps them.
  std::filesystem::path path;
  /// A pipe, a device or a file that a process has open. It is written to, and never replaced.
  bool is_stream = false;
  /// Set if this process has it open, as for /dev/stdout.
  std::optional<int> descriptor{};
};

/// Throws std::system_error, as for a loop of links or a folder that does not exist.
Destination destination_of(const std::filesystem::path& path);

/// Throws RuntimeError with the path as its user spelt it.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, std::error_code cause);

}  // namespace ridgeline::lab
