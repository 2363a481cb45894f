#include "core/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "core/fail.h"
#include "core/parse.h"

namespace ridgeline::core {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

auto owned(std::FILE* opened) {
  check(opened != nullptr);
  const auto close = [](std::FILE* file) { std::fclose(file); };
  return std::unique_ptr<std::FILE, decltype(close)>(opened);
}

auto open_file(const fs::path& path, const char* mode) {
  return owned(std::fopen(path.c_str(), mode));
}

void write_text(std::FILE* file, const Writer& writer) {
  writer([file](std::string_view text) {
    check(std::fwrite(text.data(), 1, text.size(), file) == text.size());
  });
  check(std::fflush(file) == 0);
}

/// A duplicate shares the descriptor's position, so the text follows what has been printed there.
void write_to_stream(const Destination& stream, const Writer& text) {
  if (!stream.descriptor) return write_text(open_file(stream.path, "ae").get(), text);
  std::fflush(stdout);
  write_text(owned(fdopen(fcntl(*stream.descriptor, F_DUPFD_CLOEXEC, 0), "w")).get(), text);
}

void replace_file(const fs::path& path, const Writer& text) {
  const fs::file_status old = fs::status(path);
  const fs::path temporary =
      path.parent_path() / fmt::format(".ridgeline-{}-{:x}", getpid(), std::random_device()());
  const auto file = open_file(temporary, "wxe");
  try {
    write_text(file.get(), text);
    check(fsync(fileno(file.get())) == 0);
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    fs::rename(temporary, path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

Destination destination_of(const fs::path& path) {
  const bool is_special = fs::is_other(fs::status(path));  // It throws if the links form a loop.
  for (fs::path next = fs::absolute(path);;) {
    const fs::path folder = fs::canonical(next.parent_path());
    next = folder / next.filename();
    // /dev/stdout leads here. The next link would be to the file that the shell has opened, and
    // replacing that would lose all that was, or will be, printed to it.
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd") {
      const bool is_ours = fs::equivalent(folder, "/proc/self/fd");
      return {next, true,
              is_ours ? std::optional(parse<int>(next.filename().native()).value_or(-1))
                      : std::nullopt};
    }
    if (!fs::is_symlink(next)) return {next, is_special};
    next = folder / fs::read_symlink(next);
  }
}

void write_file(const fs::path& path, const Writer& writer) {
  try {
    const Destination destination = destination_of(path);
    if (destination.is_stream) return write_to_stream(destination, writer);
    replace_file(destination.path, writer);
  } catch (const std::system_error& error) {
    fail<RuntimeError>("cannot write: {}", error.code().message());
  }
}

std::string read_file(const fs::path& path, const ReadCheck& admit) {
  const auto file = open_file(path, "re");
  std::string text;
  if (fs::is_regular_file(path)) {
    admit(text, fs::file_size(path));
    text.reserve(fs::file_size(path));
  }
  std::array<char, 65536> block{};
  while (std::feof(file.get()) == 0) {
    const std::size_t length = std::fread(block.data(), 1, block.size(), file.get());
    check(std::ferror(file.get()) == 0);
    admit(text, text.size() + length);  // A pipe may have no end.
    text.append(block.data(), length);
  }
  return text;
}

}  // namespace ridgeline::core
