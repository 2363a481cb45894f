// The parts of `time_interleaved`, for callers with work to do between turns.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ridgeline/lab/timer.h"

namespace ridgeline::lab {

/// Slow calls get no fewer, unless fewer are asked for.
inline constexpr int fewest_rounds = 9;

struct Turn {
  std::int64_t warmup_calls = 0;
  std::int64_t calls = 1;  ///< in a block
  int blocks = 1;
};

/// Throws ValueError.
void check_options(const RoundOptions& options);

/// Calls the timer to find the size of its blocks.
Turn plan_turn(const Timer& timer, const RoundOptions& options);

/// The seconds of the median block.
double take_turn(const Timer& timer, const Turn& turn);

using AfterTurn = std::function<void(int round, std::size_t timer)>;

std::vector<Measurement> time_rounds(std::span<const Timer> timers, std::span<const Turn> turns,
                                     const RoundOptions& options, const AfterTurn& after_turn = {});

}  // namespace ridgeline::lab
