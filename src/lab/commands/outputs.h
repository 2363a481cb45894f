// The files that a command writes its results to.
#pragma once

#include <map>
#include <string>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// An empty path is no file.
using OutputPaths = std::map<Format, std::string>;

/// Throws RuntimeError now for a file that could not be written after the run.
void check_writable(const OutputPaths& paths);

/// Writes every file that it can before it throws.
void write_all(const Results& results, const OutputPaths& paths);

}  // namespace ridgeline::lab
