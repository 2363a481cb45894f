// The `bench` and `roofline` commands, once their flags are read.
#pragma once

#include <iosfwd>
#include <span>
#include <string>

#include "lab/commands/outputs.h"
#include "lab/commands/result_commands.h"
#include "lab/running/sweep.h"

namespace ridgeline::lab {

struct BenchRequest {
  Filter filter{};
  std::vector<std::string> axes{};  ///< settings such as "N=1024,4096"
  SweepOptions sweep{};
  OutputPaths outputs{};
  std::vector<std::string> inputs{};  ///< files that no output may replace
  bool list_operators = false;
  bool list_cases = false;
  std::string program{};  ///< as it was started
  std::string command_line{};
  Properties notes{};  ///< for the results, after the command line
  /// If set, it is given each case's rows as the table is.
  std::function<void(const SelectedCase&, std::span<const Row>)> case_finished{};
};

/// Returns the exit status.
int run_bench(std::vector<Benchmark> benchmarks, const BenchRequest& request,
              CommandContext& context);

struct RooflineRequest {
  std::vector<int> thread_counts{};  ///< if empty, one and all
  std::int64_t max_bytes = 0;
  OutputPaths outputs{};
  std::vector<std::string> inputs{};
};

void run_roofline(const RooflineRequest& request, CommandContext& context);

}  // namespace ridgeline::lab
