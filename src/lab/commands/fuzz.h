// The `fuzz` command, once its flags are read.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "lab/hunting/examiner.h"

namespace ridgeline::lab {

struct FuzzRequest {
  HuntOptions hunt{};
  Isolation isolation{};
  int cases = 200;
  std::uint32_t seed = 0;
  std::int64_t max_elements = 1 << 18;
  std::vector<std::string> replay{};
  std::string command_line{};
};

/// The benchmarks of the suite with this name, or else those of the operator, cut down to it.
/// Throws ValueError with the nearest of their names and of `other_names`.
std::vector<Benchmark> find_targets(std::span<const Benchmark> benchmarks, const std::string& name,
                                    std::vector<std::string> other_names);

/// Reports one finding, shrunk, for each implementation of each operator. Returns the exit status.
int run_fuzz(std::span<const Benchmark> targets, const FuzzRequest& request, std::ostream& out);

}  // namespace ridgeline::lab
