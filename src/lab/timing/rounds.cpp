#include "lab/timing/rounds.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "lab/statistics.h"
#include "lab/timing/threads.h"

namespace ridgeline::lab {
namespace {

constexpr int blocks_in_a_turn = 5;
// A thousand times the cost of reading the clock.
constexpr double shortest_block = 40e-6;
// A call this long streams through any cache and outlasts the waking of threads.
constexpr double long_call = 20e-3;
constexpr std::int64_t largest_block = 1'000'000'000;

/// The seconds for one call, from blocks that last at least `block_seconds`.
double estimate_call(const Timer& timer, double block_seconds) {
  timer.time_block(1);  // The first call may compile, allocate or start threads.
  for (std::int64_t calls = 1;; calls *= 4) {
    double seconds = timer.time_block(calls);
    if (seconds < block_seconds && calls < largest_block) continue;
    // One interruption, or a second call that compiles, would leave every later block too short.
    seconds = std::min(seconds, timer.time_block(calls));
    if (seconds >= block_seconds / 2 || calls >= largest_block) return seconds / calls;
  }
}

}  // namespace

void check_options(const RoundOptions& options) {
  if (options.rounds < 1 || options.iterations < 0 || options.warmup_iterations < 0 ||
      !std::isfinite(options.min_run_time) || options.min_run_time < 0) {
    fail<ValueError>(
        "time_interleaved: needs a round or more and no negative count or time, not rounds {}, "
        "iterations {}, warmup_iterations {} and min_run_time {}",
        options.rounds, options.iterations, options.warmup_iterations, options.min_run_time);
  }
}

Turn plan_turn(const Timer& timer, const RoundOptions& options) {
  const ThreadCount threads(timer.task_spec().num_threads);
  if (options.warmup_iterations > 0) timer.time_block(options.warmup_iterations);
  if (options.iterations > 0) {
    return {.warmup_calls = options.iterations / 10 + 1, .calls = options.iterations};
  }
  const double turn_seconds = options.min_run_time / options.rounds;
  const double block_seconds = std::max(turn_seconds / blocks_in_a_turn, shortest_block);
  const double call = estimate_call(timer, block_seconds);
  Turn turn;
  turn.calls = std::min<double>(std::ceil(block_seconds / call), largest_block);
  turn.blocks =
      std::clamp<double>(std::ceil(turn_seconds / (call * turn.calls)), 1, blocks_in_a_turn);
  // It takes a few passes to win a cache back from the previous turn's data.
  if (call < long_call) turn.warmup_calls = std::max<std::int64_t>(turn.calls, call < 1e-3 ? 3 : 1);
  return turn;
}

double take_turn(const Timer& timer, const Turn& turn) {
  const ThreadCount threads(timer.task_spec().num_threads);
  if (turn.warmup_calls > 0) timer.time_block(turn.warmup_calls);
  std::vector<double> blocks(turn.blocks);
  for (double& seconds : blocks) seconds = timer.time_block(turn.calls);
  return median(blocks);
}

std::vector<Measurement> time_rounds(std::span<const Timer> timers, std::span<const Turn> turns,
                                     const RoundOptions& options, const AfterTurn& after_turn) {
  const std::size_t count = timers.size();
  std::vector<Measurement> measurements(count);
  for (std::size_t i = 0; i < count; ++i)
    measurements[i] = {.number_per_run = turns[i].calls, .task_spec = timers[i].task_spec()};

  std::vector<double> spent(count);
  const double limit = std::max(options.min_run_time, options.max_run_time);
  const auto is_over_limit = [&](double seconds) { return seconds > limit; };
  for (int round = 0; round < options.rounds; ++round) {
    if (round >= fewest_rounds && std::ranges::any_of(spent, is_over_limit)) break;
    for (std::size_t place = 0; place < count; ++place) {
      const std::size_t i = (round + place) % count;
      if (count > 1) wait_for_idle_threads();
      measurements[i].raw_times.push_back(take_turn(timers[i], turns[i]));
      spent[i] += measurements[i].raw_times.back() * turns[i].blocks;
      if (after_turn) after_turn(round, i);
    }
  }
  return measurements;
}

std::vector<Measurement> time_interleaved(std::span<const Timer> timers,
                                          const RoundOptions& options) {
  check_options(options);
  std::vector<Turn> turns;
  turns.reserve(timers.size());
  for (const Timer& timer : timers) turns.push_back(plan_turn(timer, options));
  return time_rounds(timers, turns, options);
}

}  // namespace ridgeline::lab
