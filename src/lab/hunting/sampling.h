// Choosing a hunt's trials.
#pragma once

#include <cstdint>
#include <span>

#include "lab/hunting/examiner.h"

namespace ridgeline::lab {

/// The random choices for one trial. They depend on the seed and the trial's index alone.
class Draw {
 public:
  Draw(std::uint32_t seed, int index, Aim aim);

  /// One of the benchmarks' cases, with new sizes whose product is at most `max_elements`.
  Trial trial(std::span<const Benchmark> benchmarks, std::int64_t max_elements);
  /// Gives some of the operands other layouts, if the benchmark allows that.
  void add_layouts(Trial& trial, const Outline& outline);

 private:
  std::uint32_t next_seed();

  std::uint32_t seed_;
  int index_;
  Aim aim_;
  std::uint32_t seeds_taken_ = 0;
};

}  // namespace ridgeline::lab
