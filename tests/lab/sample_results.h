// Results for tests to write, read and compare.
#pragma once

#include <fmt/format.h>

#include <string>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

inline const std::string data_folder = LAB_DATA;

/// What data/results_v1.json holds. No field has its default in every row.
inline Results sample_results() {
  const Row eager{.suite = "binary",
                  .op = "add",
                  .name = "add_N1024_cpu",
                  .attributes = {{"N", "1024"}, {"device", "cpu"}},
                  .tag = "short",
                  .position = 1,
                  .implementation = "eager",
                  .status = Status::verified,
                  .iterations = 5000,
                  .times = {2.1e-6, 1.9e-6, 2e-6, 2.2e-6, 1.8e-6},
                  .bytes_read = 8192,
                  .bytes_written = 4096,
                  .flops = 1024,
                  .elements = 1024,
                  .working_set_bytes = 12288,
                  .roof_bytes_per_second = 24.576e9};
  Row fused = eager;
  fused.implementation = "fused";
  fused.times = {1.05e-6, 0.95e-6, 1e-6, 1.1e-6, 0.9e-6};
  const Row cold{.name = "caf\xe9",
                 .fuzzed = true,
                 .cache = CacheState::cold,
                 .threads = 2,
                 .warnings = {"noisy"},
                 .times = {0.25},
                 .elements = 100};
  return {
      .date = "2026-01-02T03:04:05+00:00",
      .executable = "bench",
      .library_version = "0.1.0",
      .machine = {"node1", "Model 7", 8, 2450.5, true, {{"Data", 1, 32768, 2}}, 1 << 30, "Linux"},
      .notes = {{"command", "bench binary"}},
      .shard = {2, 3},
      .interrupted = true,
      .roofline = {{"copy", 2, 4096, 9e10}, {"copy", 2, 1 << 30, 2e10}},
      .rows = {eager,
               fused,
               cold,
               {.name = "wrong", .status = Status::failed, .message = "element 3 differs"},
               {.name = "on_gpu", .status = Status::skipped, .message = "no GPU"}}};
}

/// Cases "case0", "case1"... whose times are steady, around a microsecond.
inline Results steady_results(int cases, int repetitions = 12) {
  Results results;
  for (int i = 0; i < cases; ++i) {
    Row row{.name = fmt::format("case{}", i), .position = i};
    for (int j = 0; j < repetitions; ++j) row.times.push_back(1e-6 + j * 1e-9);
    results.rows.push_back(row);
  }
  return results;
}

inline void scale_times(Row& row, double factor) {
  for (double& time : row.times) time *= factor;
}

}  // namespace ridgeline::lab
