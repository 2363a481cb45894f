// Timing any function.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "ridgeline/lab/clock.h"
#include "ridgeline/lab/measurement.h"

namespace ridgeline::lab {

/// Makes the compiler assume that `value`, and all memory that it leads to, is used.
template <class T>
void keep(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

/// Makes `count` calls of something.
using Loop = std::function<void(std::int64_t count)>;

/// A loop with `call` inlined, so that it adds only a counter and a branch. Each result is kept
/// from the optimiser, and destroyed before the next call.
template <std::invocable Call>
Loop loop_of(Call call) {
  return [call = std::move(call)](std::int64_t count) mutable {
    for (; count > 0; --count) {
      if constexpr (std::is_void_v<std::invoke_result_t<Call&>>) {
        call();
        keep(call);
      } else {
        keep(call());
      }
    }
  };
}

/// Hears of each block as it is measured.
using BlockCallback = std::function<void(std::int64_t calls, double seconds)>;

struct AdaptiveOptions {
  double threshold = 0.1;  ///< of the interquartile range over the median
  double min_run_time = 0.01;
  double max_run_time = 10;
};

/// Times blocks of calls by the rules of torch.utils.benchmark's Timer. While it measures,
/// `get_num_threads` is the task's `num_threads`.
class Timer {
 public:
  /// Makes `count` calls and returns the seconds that they took.
  using Block = std::function<double(std::int64_t count)>;

  /// `clock` must outlive the timer.
  template <std::invocable Call>
  explicit Timer(Call call, TaskSpec task = {}, Clock& clock = wall_clock())
      : Timer(of_loop(loop_of(std::move(call)), std::move(task), clock)) {}
  static Timer of_loop(Loop loop, TaskSpec task = {}, Clock& clock = wall_clock());
  /// For work that times itself, such as a loop in another language.
  static Timer of_blocks(Block block, TaskSpec task = {});

  /// Warms up, then measures one block of `number` calls.
  Measurement timeit(std::int64_t number = 1'000'000) const;
  /// Measures blocks, each long enough to hide the clock's cost, until they sum to `min_run_time`.
  Measurement blocked_autorange(double min_run_time = 0.2,
                                const BlockCallback& callback = {}) const;
  /// Measures until four or more blocks agree within the threshold, or the time is up.
  Measurement adaptive_autorange(AdaptiveOptions options = {},
                                 const BlockCallback& callback = {}) const;

  /// The seconds for one block, at least a nanosecond, with the thread count left as it is.
  double time_block(std::int64_t count) const;
  const TaskSpec& task_spec() const { return task_; }

 private:
  Timer() = default;

  Block block_;
  TaskSpec task_;
};

struct RoundOptions {
  int rounds = 20;
  /// Seconds to measure each timer for, over all rounds.
  double min_run_time = 0.1;
  /// Slow calls get fewer rounds, though at least nine, once a timer has taken this long.
  double max_run_time = 2;
  /// If not 0, a turn is one block of this many calls, whatever `min_run_time` is.
  std::int64_t iterations = 0;
  /// Calls before the first round, beyond the warm-up that each turn has.
  std::int64_t warmup_iterations = 0;
};

/// Gives each timer a turn in every round, in rotating order, so that a drift in the machine's
/// speed falls on all alike. A turn waits for spinning threads to sleep, warms up, and yields one
/// raw time: the median of up to five blocks.
std::vector<Measurement> time_interleaved(std::span<const Timer> timers,
                                          const RoundOptions& options = {});

}  // namespace ridgeline::lab
