// Choosing the cases to run, by operator_benchmark's rules.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/benchmark.h"

namespace ridgeline::lab {

/// An empty field keeps everything.
struct Filter {
  std::vector<std::string> suites{};
  std::string tag = "short";  ///< or "all"
  std::vector<std::string> operators{};
  std::vector<std::string> operator_ranges{};  ///< of first letters: "b", "c-d"
  std::string test_name{};                     ///< cancels the tag
  /// A case's name must hold one of these, in which * is any text and ? any character.
  std::vector<std::string> patterns{};
  std::string device{};
  bool forward_only = false;
  Shard shard{};
};

/// It points into the benchmarks.
struct SelectedCase {
  const Benchmark* benchmark = nullptr;
  const std::string* op = nullptr;
  const Config* config = nullptr;
  std::string name{};
  std::int64_t position = 0;  ///< before the shard is taken
};

/// Suites come in the order named, or else first declared. Throws ValueError, with the nearest
/// match, if part of the filter matches nothing. Only the shard may leave no case.
std::vector<SelectedCase> select_cases(std::span<const Benchmark> benchmarks, const Filter& filter);

/// Reads "i/n". Throws ValueError.
Shard parse_shard(const std::string& text);

}  // namespace ridgeline::lab
