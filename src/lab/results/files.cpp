#include "lab/results/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "core/fail.h"
#include "lab/results/destination.h"
#include "lab/results/json_text.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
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

std::string read_file(const fs::path& path) {
  const auto file = open_file(path, "re");
  std::string text;
  if (fs::is_regular_file(path)) {
    check_results_size(fs::file_size(path));
    text.reserve(fs::file_size(path));
  }
  std::array<char, 65536> block{};
  while (std::feof(file.get()) == 0) {
    const std::size_t length = std::fread(block.data(), 1, block.size(), file.get());
    check(std::ferror(file.get()) == 0);
    check_results_size(text.size() + length);  // A pipe may have no end.
    text.append(block.data(), length);
  }
  return text;
}

void write_format(const Results& results, Format format, const Sink& sink) {
  switch (format) {
    case Format::csv:
      return sink(render_csv(results));
    case Format::markdown:
      return sink(render_markdown(results));
    case Format::html:
      return sink(render_html(results));
    default:
      return write_json(results, sink);
  }
}

}  // namespace

std::string render(const Results& results, Format format) {
  std::string text;
  write_format(results, format, [&](std::string_view piece) { text += piece; });
  return text;
}

void write_file(const fs::path& path, const Writer& writer) {
  try {
    const Destination destination = destination_of(path);
    if (destination.is_stream) return write_to_stream(destination, writer);
    replace_file(destination.path, writer);
  } catch (const std::system_error& error) {
    fail_to_write(path, error.code());
  }
}

void write_results(const Results& results, const fs::path& path, Format format) {
  write_file(path, [&](const Sink& sink) { write_format(results, format, sink); });
}

Results read_results(const fs::path& path) {
  return core::in_context(printable(path.native()), [&] {
    try {
      return parse_results(read_file(path));
    } catch (const std::system_error& error) {
      fail<RuntimeError>("cannot read: {}", error.code().message());
    }
  });
}

}  // namespace ridgeline::lab
