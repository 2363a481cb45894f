#include "lab/commands/outputs.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <exception>
#include <set>

#include "core/fail.h"

namespace ridgeline::lab {

void check_writable(const OutputPaths& paths) {
  std::set<std::filesystem::path> files;
  for (const auto& [format, path] : paths) {
    if (path.empty()) continue;
    std::error_code unknown;
    if (std::filesystem::is_directory(path, unknown)) {
      core::fail<RuntimeError>("{}: cannot write: it is a directory", path);
    }
    if (std::filesystem::is_other(path, unknown)) continue;  // A pipe or a device needs no folder.
    if (access((std::filesystem::absolute(path).parent_path() / ".").c_str(), W_OK) != 0) {
      core::fail<RuntimeError>("{}: cannot write: {}", path, std::strerror(errno));
    }
    if (!files.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path))).second) {
      core::fail<RuntimeError>("{}: cannot write two formats to one file", path);
    }
  }
}

void write_all(const Results& results, const OutputPaths& paths) {
  std::exception_ptr failure;
  for (const auto& [format, path] : paths) {
    try {
      if (!path.empty()) write_results(results, path, format);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ridgeline::lab
