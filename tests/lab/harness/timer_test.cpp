#include "ridgeline/lab/timer.h"

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <numeric>
#include <thread>

#include "lab/harness/simulated_clock.h"
#include "lab/timing/threads.h"
#include "ridgeline/error.h"

namespace ridgeline::lab {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

/// Calls that take `seconds` each, under a clock that costs `overhead` to read.
Timer steady(double seconds, double overhead = 0) {
  return Timer::of_blocks([=](std::int64_t count) { return overhead + count * seconds; });
}

double total(const Measurement& measurement) {
  return std::accumulate(measurement.raw_times.begin(), measurement.raw_times.end(), 0.0);
}

TEST(Timer, TimeitWarmsUpThenMeasuresOneBlock) {
  SimulatedClock clock;
  int calls = 0;
  const Timer timer([&] { clock.advance(++calls <= 5 ? 1.0 : 0.25); }, {}, clock);
  const Measurement measurement = timer.timeit(500);
  EXPECT_EQ(calls, 505);
  EXPECT_EQ(measurement.number_per_run, 500);
  EXPECT_THAT(measurement.times(), ElementsAre(0.25));
}

TEST(Timer, BlocksGrowTenfoldUntilTheClockCostsATenThousandth) {
  EXPECT_EQ(steady(3e-6, 1e-7).blocked_autorange(0.2).number_per_run, 1000);
  EXPECT_EQ(steady(3e-6, 1e-6).blocked_autorange(0.2).number_per_run, 10000);
}

TEST(Timer, BlocksLastAThousandthOfTheBudget) {
  EXPECT_EQ(steady(3e-6).blocked_autorange(0.2).number_per_run, 100);
  EXPECT_EQ(steady(3e-6).blocked_autorange(2).number_per_run, 1000);
}

TEST(Timer, BlocksStopGrowingOnceOverTheBudget) {
  EXPECT_EQ(steady(3e-3, 1e-2).blocked_autorange(0.2).number_per_run, 100);
  EXPECT_EQ(steady(0).blocked_autorange(1e-8).number_per_run, 1'000'000'000);
}

TEST(Timer, BlockedAutorangeStopsAtTheFirstSumOverTheMinimum) {
  std::vector<double> heard;
  const Measurement measurement =
      steady(0.03).blocked_autorange(0.2, [&](std::int64_t calls, double seconds) {
        EXPECT_EQ(calls, 1);
        heard.push_back(seconds);
      });
  EXPECT_EQ(measurement.raw_times, std::vector(7, 0.03));
  EXPECT_EQ(heard, measurement.raw_times);
}

TEST(Timer, AdaptiveAutorangeNeedsFourBlocksAndTheMinimumTime) {
  EXPECT_EQ(steady(0.1).adaptive_autorange().raw_times.size(), 4);
  EXPECT_EQ(steady(0.125).adaptive_autorange({.min_run_time = 1}).raw_times.size(), 8);
}

TEST(Timer, AdaptiveAutorangeRunsToTheMaximumIfBlocksDisagree) {
  int block = 0;
  const Timer erratic =
      Timer::of_blocks([&](std::int64_t count) { return count * 0.01 * (1 + ++block % 3); });
  const Measurement gave_up = erratic.adaptive_autorange({.max_run_time = 1});
  EXPECT_THAT(total(gave_up), DoubleNear(1.015, 0.016));
  EXPECT_TRUE(gave_up.has_warnings());
  EXPECT_EQ(erratic.adaptive_autorange({.threshold = 2}).raw_times.size(), 4);
}

TEST(Timer, SlowFirstCallsSetNoBlockSize) {
  for (const std::vector<double>& delays : {std::vector{2.0}, {2.0, 0.3}}) {
    std::size_t blocks = 0;
    const Timer timer = Timer::of_blocks([&](std::int64_t count) {
      return count * 3e-6 + (count > 0 && blocks < delays.size() ? delays[blocks++] : 0);
    });
    const Measurement measurement = timer.blocked_autorange(0.2);
    EXPECT_EQ(measurement.number_per_run, 100);
    EXPECT_THAT(measurement.times(), Each(DoubleNear(3e-6, 1e-12)));
  }
}

TEST(Timer, TimersWithNoNameAreNotMerged) {
  const Timer first = steady(1);
  const std::vector all = {first.timeit(1), steady(2).timeit(1), first.timeit(1)};
  EXPECT_EQ(Measurement::merge(all).size(), 2);
}

TEST(Timer, UsesOneThreadUnlessToldAndRestoresTheCount) {
  const ThreadCount three(3);
  int seen = 0;
  const auto look = [&] { seen = get_num_threads(); };
  Timer(look).timeit(1);
  EXPECT_EQ(seen, 1);
  Timer(look, {.num_threads = 5}).timeit(1);
  EXPECT_EQ(seen, 5);
  EXPECT_THROW(Timer([] { throw IndexError("in the call"); }).timeit(1), IndexError);
  EXPECT_EQ(get_num_threads(), 3);
}

TEST(Timer, RefusesSettingsThatWouldNeverEnd) {
  EXPECT_THROW(steady(1).blocked_autorange(NAN), ValueError);
  EXPECT_THROW(steady(1).adaptive_autorange({.max_run_time = INFINITY}), ValueError);
  EXPECT_THROW(steady(NAN).blocked_autorange(), ValueError);
  EXPECT_THROW(steady(1).timeit(0), ValueError);
  EXPECT_THROW(time_interleaved(std::vector{steady(1)}, {.rounds = 0}), ValueError);
}

TEST(Interleave, RotatesTheOrderInEachRound) {
  std::string order;
  std::vector<Timer> timers;
  for (const char name : {'a', 'b', 'c'}) {
    timers.push_back(Timer::of_blocks([&order, name](std::int64_t count) {
      if (count == 50) order += name;
      return 1e-6 * count;
    }));
  }
  const auto measurements = time_interleaved(timers, {.rounds = 4, .iterations = 50});
  EXPECT_EQ(order, "abcbcacababc");
  EXPECT_EQ(measurements[2].number_per_run, 50);
  EXPECT_EQ(measurements[2].raw_times.size(), 4);
}

TEST(Interleave, DriftFallsOnAllAlike) {
  double now = 0;
  const auto drifting = [&](double seconds) {
    return Timer::of_blocks([&now, seconds](std::int64_t count) {
      const double taken = count * seconds * (1 + 2 * now);
      now += taken;
      return taken;
    });
  };
  const std::vector timers = {drifting(1e-6), drifting(2e-6)};
  const auto together = time_interleaved(timers);
  EXPECT_NEAR(together[1].median() / together[0].median(), 2, 0.02);

  now = 0;
  const double first = timers[0].blocked_autorange(0.1).median();
  EXPECT_GT(timers[1].blocked_autorange(0.1).median() / first, 2.3);
}

TEST(Interleave, ASlowFirstCallAndAnInterruptionLeaveNoTrace) {
  int block = 0;
  const Timer timer = Timer::of_blocks([&](std::int64_t count) {
    ++block;
    return count * 1e-7 + (block == 1 ? 1 : 0) + (block % 7 == 3 ? 0.005 : 0);
  });
  const Measurement measurement = time_interleaved(std::vector{timer})[0];
  EXPECT_THAT(measurement.times(), Each(DoubleNear(1e-7, 1e-12)));
  EXPECT_NEAR(measurement.number_per_run, 10000, 1);
}

TEST(Interleave, SlowCallsGetNineRounds) {
  EXPECT_EQ(time_interleaved(std::vector{steady(5)})[0].raw_times.size(), 9);
  EXPECT_EQ(time_interleaved(std::vector{steady(0.05)})[0].raw_times.size(), 20);
}

TEST(Interleave, DoesNotWaitForEverForAThreadThatNeverSleeps) {
  std::atomic<bool> stop = false;
  std::thread spinner([&] {
    while (!stop) {
    }
  });
  const auto measurements =
      time_interleaved(std::vector{steady(1e-6), steady(1e-6)}, {.rounds = 1000});
  stop = true;
  spinner.join();
  EXPECT_EQ(measurements[0].raw_times.size(), 1000);
}

TEST(Interleave, WaitsForASpinningThread) {
  std::atomic<bool> started = false;
  std::atomic<bool> finished = false;
  std::thread spinner([&] {
    started = true;
    for (volatile int i = 0; i < 3'000'000;) i = i + 1;
    finished = true;
  });
  while (!started) {
  }
  const auto before = std::chrono::steady_clock::now();
  wait_for_idle_threads();
  // On an overloaded machine it may give up instead.
  EXPECT_TRUE(finished ||
              std::chrono::steady_clock::now() - before >= std::chrono::milliseconds(300));
  spinner.join();
}

}  // namespace
}  // namespace ridgeline::lab
