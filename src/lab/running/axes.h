// Giving an axis of a sweep other values from the command line.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/benchmark.h"

namespace ridgeline::lab {

/// Applies settings such as "N=1024,4096" or "shape=[2,3],[4,5]": each config that has the
/// attribute gives way to one for each value. Values take the type of those declared. Returns the
/// names of the attributes that were found. Throws ValueError.
std::vector<std::string> set_axes(Benchmark& benchmark, std::span<const std::string> settings);

/// The same for a program, some benchmark of which must have each attribute.
void set_axes(std::vector<Benchmark>& benchmarks, std::span<const std::string> settings);

}  // namespace ridgeline::lab
