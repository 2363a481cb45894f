#include "lab/commands/outputs.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/fail.h"
#include "core/files.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

namespace fs = std::filesystem;
using core::Destination, core::destination_of;

// Each save writes all rows again, so saving after every case would take quadratic time in a sweep
// of thousands. Saves may take this long, and then one part in so many of the run. What a kill can
// lose beyond that is the cases of about ten saves' time.
constexpr std::chrono::seconds free_saving_time(5);
constexpr int run_time_per_saving_time = 10;

void require(bool holds, int error) {
  if (!holds) throw std::system_error(error, std::generic_category());
}

void require_access(const fs::path& path, int mode) {
  const bool is_allowed = access(path.c_str(), mode) == 0;
  require(is_allowed, errno);
}

Destination writable_destination(const std::string& path) {
  try {
    Destination destination = destination_of(path);
    require(!fs::is_directory(destination.path), EISDIR);
    if (destination.descriptor) {
      const int flags = fcntl(*destination.descriptor, F_GETFL);
      require(flags >= 0 && (flags & O_ACCMODE) != O_RDONLY, EBADF);
      return destination;
    }
    // A rename would replace even a file that its owner has made read-only.
    if (destination.is_stream || fs::exists(destination.path))
      require_access(destination.path, W_OK);
    if (!destination.is_stream) require_access(destination.path.parent_path() / ".", W_OK);
    return destination;
  } catch (const std::system_error& error) {
    fail<RuntimeError>("{}: cannot write: {}", printable(path), error.code().message());
  }
}

/// A terminal or a pipe may be both read and written, so only regular files count.
bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::is_regular_file(a, absent) && fs::equivalent(a, b, absent);
}

bool collide(const Destination& a, const Destination& b) {
  if (a.is_stream && b.is_stream) return false;  // The second is written after the first.
  return a.path == b.path || is_same_file(a.path, b.path);
}

/// A name beside `file` that no file has, and that none of `reserved` is going to have.
fs::path partial_name(const fs::path& file, std::span<const fs::path> reserved) {
  for (int number = 1;; ++number) {
    fs::path name = file.parent_path() / fmt::format("{}.partial{}{}", file.stem().native(),
                                                     number == 1 ? "" : fmt::format("-{}", number),
                                                     file.extension().native());
    std::error_code absent;
    if (!fs::exists(fs::symlink_status(name, absent)) && std::ranges::count(reserved, name) == 0)
      return name;
  }
}

/// Returns the message of a failure, or nothing.
std::string try_to_write(const Results& results, const fs::path& path, Format format) {
  try {
    write_results(results, path, format);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

void check_writable(const OutputPaths& paths, std::span<const std::string> inputs) {
  for (const auto& [format, path] : paths) {
    for (const std::string& input : inputs) {
      if (!is_same_file(path, input)) continue;
      fail<ValueError>("{}: the output would replace an input, {}", printable(path),
                       printable(input));
    }
  }
  check_distinct({&paths, 1});
}

void check_distinct(std::span<const OutputPaths> commands) {
  std::vector<Destination> earlier;
  for (const OutputPaths& paths : commands) {
    for (const auto& [format, path] : paths) {
      if (path.empty()) continue;
      const Destination destination = writable_destination(path);
      if (std::ranges::any_of(earlier,
                              [&](const auto& other) { return collide(destination, other); })) {
        fail<ValueError>("{}: cannot write two {} to one file", printable(path),
                         commands.size() > 1 ? "outputs" : "formats");
      }
      earlier.push_back(destination);
    }
  }
}

bool is_stream(const std::string& path) { return writable_destination(path).is_stream; }

Outputs::Outputs(const OutputPaths& paths, std::span<const std::string> inputs) {
  check_writable(paths, inputs);
  std::vector<fs::path> reserved;
  for (const auto& [format, path] : paths) {
    if (!path.empty()) reserved.push_back(writable_destination(path).path);
  }
  for (const auto& [format, path] : paths) {
    if (path.empty()) continue;
    Output& output = outputs_.emplace_back(format, fs::absolute(path), fs::path());
    const Destination destination = writable_destination(path);
    if (destination.is_stream) continue;
    output.partial = output.path;
    if (fs::exists(destination.path) && !fs::is_empty(destination.path))
      output.partial = reserved.emplace_back(partial_name(destination.path, reserved));
  }
  std::ranges::stable_partition(outputs_, [](const Output& one) { return !one.partial.empty(); });
}

void Outputs::save(const std::function<Results()>& so_far) {
  const Time::time_point now = Time::now();
  if (outputs_.empty() || outputs_[0].partial.empty() ||
      spent_saving_ > free_saving_time + (now - start_) / run_time_per_saving_time) {
    return;
  }
  Results results = so_far();
  results.interrupted = true;
  for (Output& output : outputs_) {
    if (!output.partial.empty())
      output.has_saved |= try_to_write(results, output.partial, output.format).empty();
  }
  spent_saving_ += Time::now() - now;
}

void Outputs::finish(const Results& results) {
  std::vector<std::string> failures;
  for (const Output& output : outputs_) {
    const bool keeps_old_file = output.saves_beside() && results.interrupted;
    if (keeps_old_file && results.rows.empty()) continue;
    std::string failure =
        try_to_write(results, keeps_old_file ? output.partial : output.path, output.format);
    if (failure.empty()) {
      if (!keeps_old_file) output.remove_save();
      continue;
    }
    std::error_code absent;
    if (output.has_saved && fs::is_regular_file(output.partial, absent))
      failure += fmt::format(" (the last save is in {})", printable(output.partial.native()));
    failures.push_back(std::move(failure));
  }
  if (!failures.empty()) fail<RuntimeError>("{}", fmt::join(failures, "; "));
}

void Outputs::discard() const {
  for (const Output& output : outputs_) output.remove_save();
}

void Outputs::Output::remove_save() const {
  if (has_saved && saves_beside()) unlink(partial.c_str());
}

std::string Outputs::partial_names() const {
  std::vector<std::string> names;
  for (const fs::path& partial : partial_paths()) names.push_back(printable(partial.native()));
  return fmt::format("{}", fmt::join(names, ", "));
}

std::vector<fs::path> Outputs::partial_paths() const {
  std::vector<fs::path> partials;
  for (const Output& output : outputs_) {
    if (!output.partial.empty()) partials.push_back(output.partial);
  }
  return partials;
}

void Outputs::continue_in(std::span<const fs::path> partials) {
  for (std::size_t i = 0; i < std::min(partials.size(), outputs_.size()); ++i) {
    outputs_[i].partial = partials[i];
    outputs_[i].has_saved = true;
  }
}

}  // namespace ridgeline::lab
