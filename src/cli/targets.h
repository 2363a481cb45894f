// Benchmarks of a user's graph or of one operator, checked against the reference interpreter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/graph_file.h"
#include "ridgeline/lab/benchmark.h"

namespace ridgeline::cli {

/// One case, with the implementations "eager" and "fused". Throws if the graph refuses its inputs.
lab::Benchmark graph_benchmark(const GraphFile& graph);

/// The same for `fuzz`. Sizes vary where the graph allows, and equal ones stay equal.
lab::Benchmark graph_target(const GraphFile& graph);

/// A pointwise operator, or its in-place form, over all dtypes and ranks up to 4.
std::optional<lab::Benchmark> operator_target(const std::string& name);
std::vector<std::string> operator_target_names();

}  // namespace ridgeline::cli
