#include "ridgeline/lab/timer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "core/fail.h"
#include "lab/statistics.h"
#include "lab/timing/threads.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t largest_block = 1'000'000'000;

void check_seconds(std::string_view what, double seconds) {
  if (!std::isfinite(seconds) || seconds < 0) {
    fail<ValueError>("Timer: {} must be a finite number of seconds, not {}", what, seconds);
  }
}

/// A library that an earlier block has loaded gets the task's threads too.
double time_on_threads(const Timer& timer, std::int64_t count) {
  const ThreadCount threads(timer.task_spec().num_threads);
  return timer.time_block(count);
}

struct FirstBlock {
  std::int64_t calls = 1;
  double seconds = 0;
};

/// A size must be long enough twice running, since a first call may compile or start threads. The
/// second of those blocks is the first to count, unless it is still far quicker than the one
/// before.
FirstBlock first_block(const Timer& timer, double budget) {
  std::array<double, 5> empty_blocks{};
  for (double& seconds : empty_blocks) seconds = timer.time_block(0);
  const double overhead = median(empty_blocks);

  FirstBlock block;
  for (double previous = INFINITY;;) {
    block.seconds = time_on_threads(timer, block.calls);
    const bool hides_clock = overhead <= 1e-4 * block.seconds && block.seconds >= budget / 1000;
    if (!hides_clock && block.seconds <= budget && block.calls < largest_block) {
      block.calls *= 10;
      previous = INFINITY;
    } else if (2 * block.seconds > std::exchange(previous, block.seconds)) {
      return block;
    }
  }
}

/// Adds blocks until `is_enough(measurement, seconds so far)`.
template <class Rule>
Measurement collect(const Timer& timer, double budget, const BlockCallback& callback,
                    const Rule& is_enough) {
  const ThreadCount threads(timer.task_spec().num_threads);
  auto [calls, seconds] = first_block(timer, budget);
  Measurement result{.number_per_run = calls, .task_spec = timer.task_spec()};
  for (double total = seconds;; total += seconds = time_on_threads(timer, calls)) {
    result.raw_times.push_back(seconds);
    if (callback) callback(calls, seconds);
    if (is_enough(result, total)) return result;
  }
}

}  // namespace

Timer Timer::of_loop(Loop loop, TaskSpec task, Clock& clock) {
  return of_blocks(
      [loop = std::move(loop), &clock](std::int64_t count) {
        clock.start();
        loop(count);
        return clock.stop();
      },
      std::move(task));
}

Timer Timer::of_blocks(Block block, TaskSpec task) {
  Timer timer;
  timer.block_ = std::move(block);
  timer.task_ = std::move(task);
  // Equal tasks are merged, so timers that nothing tells apart get a number.
  static constinit std::atomic<int> unnamed = 0;
  TaskSpec& named = timer.task_;
  if (named.stmt.empty() && named.sub_label.empty() && named.description.empty())
    named.stmt = fmt::format("timer {}", ++unnamed);
  return timer;
}

double Timer::time_block(std::int64_t count) const {
  const double seconds = block_(count);
  check_seconds("a block's time", seconds);
  return std::max(seconds, 1e-9);
}

Measurement Timer::timeit(std::int64_t number) const {
  if (number < 1) fail<ValueError>("Timer: number must be at least 1, not {}", number);
  const ThreadCount threads(task_.num_threads);
  time_block(std::max<std::int64_t>(number / 100, 2));
  return {
      .number_per_run = number, .raw_times = {time_on_threads(*this, number)}, .task_spec = task_};
}

Measurement Timer::blocked_autorange(double min_run_time, const BlockCallback& callback) const {
  check_seconds("min_run_time", min_run_time);
  return collect(*this, min_run_time, callback, [&](const Measurement& /*so_far*/, double total) {
    return total >= min_run_time;
  });
}

Measurement Timer::adaptive_autorange(AdaptiveOptions options,
                                      const BlockCallback& callback) const {
  check_seconds("min_run_time", options.min_run_time);
  check_seconds("max_run_time", options.max_run_time);
  constexpr double block_budget = 0.05;
  return collect(*this, block_budget, callback, [&](const Measurement& so_far, double total) {
    return total > options.max_run_time ||
           (total >= options.min_run_time && so_far.raw_times.size() >= 4 &&
            so_far.iqr() < options.threshold * so_far.median());
  });
}

}  // namespace ridgeline::lab
