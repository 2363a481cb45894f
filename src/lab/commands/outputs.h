// The files that a command writes its results to.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// An empty path is no file.
using OutputPaths = std::map<Format, std::string>;

/// Throws RuntimeError now for a file that could not be written after the run, and ValueError for
/// one that is also another output or one of `inputs`, by whatever name.
void check_writable(const OutputPaths& paths, std::span<const std::string> inputs = {});

/// Throws ValueError if two outputs, of one command or of several, are the same file.
void check_distinct(std::span<const OutputPaths> commands);

/// Whether the path is a pipe, a device or an open descriptor, whose name tells no format.
bool is_stream(const std::string& path);

/// The results files of one run. Its finished rows reach the disk as it goes, so that they outlive
/// any signal, but only a complete run replaces a file that was there before. Until then the rows
/// for an existing "old.json" are in "old.partial.json", or in the first free name after that.
class Outputs {
 public:
  /// Throws as `check_writable` does, and writes nothing.
  explicit Outputs(const OutputPaths& paths, std::span<const std::string> inputs = {});

  /// Stores the results so far, marked as interrupted. It skips its turn while saving has taken too
  /// much of the run's time. A failure does not stop the run, and is left for `finish` to report.
  void save(const std::function<Results()>& so_far);

  /// Writes the results, as `save` does if they are interrupted, and to the streams. It writes all
  /// that it can before it throws a RuntimeError, which names every failure.
  void finish(const Results& results);

  /// For a run that turns out to have no results. Removes what `save` has put beside older files.
  void discard() const;

  /// Where the rows of an unfinished run go, as a list for a message. It is empty for streams.
  std::string partial_names() const;

  /// The same places, as paths.
  std::vector<std::filesystem::path> partial_paths() const;

  /// Takes over the saves of the same outputs in another process, which had these `partial_paths`.
  void continue_in(std::span<const std::filesystem::path> partials);

 private:
  using Time = std::chrono::steady_clock;

  struct Output {
    Format format;
    std::filesystem::path path;     ///< absolute, since a case may change the working folder
    std::filesystem::path partial;  ///< empty for a stream; `path` if that held nothing
    bool has_saved = false;

    bool saves_beside() const { return !partial.empty() && partial != path; }
    void remove_save() const;
  };

  /// Files come first, since a pipe can block.
  std::vector<Output> outputs_;
  Time::time_point start_ = Time::now();
  Time::duration spent_saving_{};
};

}  // namespace ridgeline::lab
