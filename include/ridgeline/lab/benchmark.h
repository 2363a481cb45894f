// Declaring benchmarks, and the command line that runs them. See docs/benchmarks.md.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/case.h"
#include "ridgeline/lab/config.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// What the `fuzz` command may vary, beyond choosing among a benchmark's configs.
struct FuzzSpace {
  /// The attributes, integers or lists of them, that may take any positive size.
  std::vector<std::string> sizes{};
  /// Whether the implementations and the reference take operands of any strides.
  bool strides = false;
};

/// A case for each operator and config.
struct Benchmark {
  /// Benchmarks may share a suite. If it is empty, it is the first operator.
  std::string suite{};
  std::vector<std::string> operators{};
  Configs configs = {Config{}};
  /// Declares one case. It is not timed, and the default generator is seeded before it.
  std::function<void(Case&)> declare{};
  FuzzSpace fuzz{};
  /// Lines to print after the table, given the rows that have times, of which there is at least
  /// one.
  std::function<std::string(std::span<const Row>)> summary{};
  /// The configs are a random sample: tables give the summary and any failures, not every row.
  bool fuzzed = false;
  /// Left out by `--forward-only`.
  bool backward = false;
  /// The attribute "device" names another library's device, so only `declare` can skip it.
  bool foreign_devices = false;
};

/// Adds a benchmark to `registered_benchmarks`. Define one at namespace scope.
struct Registration {
  explicit Registration(Benchmark benchmark);
};

const std::vector<Benchmark>& registered_benchmarks();

struct Program {
  std::vector<Benchmark> benchmarks = registered_benchmarks();
  /// Null is the wall clock.
  Clock* clock = nullptr;
};

/// The whole command line: `bench` (the default), `fuzz`, `roofline`, `compare`, `merge` and
/// `report`. Cases run in a second process, started with this one's command line, which must reach
/// this call with the same program; there it does not return. The status is 0, or 1 for a failure,
/// finding or regression, 2 for bad input, and 128 plus the signal if interrupted.
int run_program(int argc, const char* const* argv, const Program& program = {});

}  // namespace ridgeline::lab
