// Reading and writing whole files.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ridgeline::core {

/// What writing to a path would touch.
struct Destination {
  /// Absolute, and past any symbolic links, so that replacing the file keeps them.
  std::filesystem::path path;
  /// A pipe, a device or a file that a process has open. It is written to, and never replaced.
  bool is_stream = false;
  /// Set if this process has it open, as for /dev/stdout.
  std::optional<int> descriptor{};
};

/// Throws std::system_error for a loop of links or a folder that does not exist.
Destination destination_of(const std::filesystem::path& path);

/// Takes a file's text, piece by piece.
using Sink = std::function<void(std::string_view)>;
/// Gives its text to a sink.
using Writer = std::function<void(const Sink&)>;

/// No reader sees half of a regular file, and a failure leaves the earlier one as it was. Throws
/// RuntimeError with the cause, to which the caller adds the file's name.
void write_file(const std::filesystem::path& path, const Writer& writer);

/// Throws to refuse a file that starts with `start` and has `size` bytes or more.
using ReadCheck = std::function<void(std::string_view start, std::size_t size)>;

/// Calls `admit` each time before it takes more memory. Throws std::system_error.
std::string read_file(const std::filesystem::path& path, const ReadCheck& admit);

}  // namespace ridgeline::core
