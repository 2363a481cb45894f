// Stopping long calls, and running other code in the middle of one.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/interrupts.h"
#include "runtime/dispatch.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using namespace std::chrono_literals;

struct Stopped : std::exception {};

void stop() { throw Stopped(); }

/// Work on these would take hours, so a test that cannot stop it fails by this alarm.
class Interrupt : public testing::TestWithParam<int> {
 protected:
  Interrupt() { alarm(120); }
  ~Interrupt() override { alarm(0); }

  ThreadCount threads_{GetParam()};
};

/// Makes the next chance to poll a due one.
void wait_until_due() {
  core::poll_if_due();
  std::this_thread::sleep_for(150ms);
}

TEST_P(Interrupt, EndsALongCallAndTheNextWorks) {
  const Kernel pairs = fuse([](auto& x) { return sum(sin(x.unsqueeze(1) * x)); });
  const core::InterruptPolling polling(stop);
  EXPECT_THROW(pairs(ones({1}).expand({1 << 20})), Stopped);
  const core::InterruptPolling no_more(nullptr);
  EXPECT_HOLDS(pairs(zeros({9})), float32, 0);
}

TEST_P(Interrupt, EndsAReductionOfRowsThatAreEachLong) {
  const Kernel rows = fuse([](auto& x) { return sum(sin(x), -1); });
  const Tensor x = ones({1}).expand({256, 1LL << 32});
  for (const cpu::LoopPlan& loop : cpu_plans(rows, {x}).loops) {
    EXPECT_LE(loop.axes.back().size, 1 << 18);
  }
  const core::InterruptPolling polling(stop);
  EXPECT_THROW(rows(x), Stopped);
}

TEST_P(Interrupt, EndsRowsThatAreSmallButCostly) {
  const Kernel kernel = planned_for(
      fuse([](auto& x) { return softmax(sum(sin(x.unsqueeze(2) * x.unsqueeze(1)), -1), -1); }),
      usual_caches());
  const Tensor x = ones({64, 30'000});
  const runtime::Schedule schedule = schedule_of(kernel, {x});
  EXPECT_EQ(schedule.launches.front()->statements.size(), 1) << "a tile would have a billion sines";
  const core::InterruptPolling polling(stop);
  EXPECT_THROW(kernel(x), Stopped);
}

TEST_P(Interrupt, LeavesNoZeroDivisorBehindAndFreesItsResults) {
  const Kernel kernel = fuse([](auto& a, auto& b) { return sum(floor_divide(a, b), -1); });
  const Tensor divisors = zeros({1 << 15}, DType::int32);
  const Tensor x = full({1}, 6, DType::int32).expand({1 << 15, 1 << 15});
  runtime::prepare(detail::KernelImpl::of(kernel), std::array<Argument, 2>{x, divisors});
  const std::int64_t before = memory_stats().allocated_bytes;
  {
    const core::InterruptPolling polling(stop);
    core::poll_if_due();
    std::this_thread::sleep_for(80ms);  // So the poll is due soon after the call has started.
    EXPECT_THROW(kernel(x, divisors), Stopped);
  }
  EXPECT_EQ(memory_stats().allocated_bytes, before);
  divisors.fill_(3);
  EXPECT_EQ(kernel(x, divisors).at({5}).to_int(), 2 << 15);
}

TEST_P(Interrupt, EndsFactoriesAndCompilation) {
  const std::array<std::function<void()>, 4> calls{
      [] { randn({1 << 22}); }, [] { arange(1 << 22); }, [] { ones({1 << 25}, DType::int8); },
      [] { fuse([](auto& x) { return -x; })(ones({1})); }};
  for (const std::function<void()>& call : calls) {
    const core::InterruptPolling polling(stop);
    wait_until_due();
    EXPECT_THROW(call(), Stopped);
  }
}

TEST_P(Interrupt, RoundsCoverEachIndexOnceFromMultiplesOfTheGrain) {
  const core::InterruptPolling polling([] {});
  for (const std::int64_t grain : {1, 7, 5000}) {
    std::vector<std::atomic<int>> visits(20'001);
    core::interruptible_for(std::ssize(visits), grain, 1e6, [&](std::int64_t at, std::int64_t end) {
      for (std::int64_t i = at; i < end; ++i) visits.at(i) += at % grain == 0 ? 1 : 2;
    });
    EXPECT_TRUE(std::ranges::all_of(visits, [](const auto& seen) { return seen == 1; }));
  }
}

TEST_P(Interrupt, APollMayCallTheSameKernelAndFork) {
  static const Kernel kernel = fuse([](auto& x, auto& factor) { return sum(x * factor, -1); });
  static const Tensor x = ones({1}, DType::int32).expand({1 << 12, 1 << 13});
  static pid_t child = -1;
  kernel(x, 1);
  const core::InterruptPolling polling([] {
    const runtime::NestedCalls nested;
    EXPECT_EQ(kernel(x, 5).at({0}).to_int(), 5 << 13);
    if (child < 0) child = fork();
  });
  wait_until_due();
  const bool is_right = std::ranges::count(values(kernel(x, 3)), 3 << 13) == 1 << 12;
  if (child == 0) _exit(is_right ? 0 : 1);
  EXPECT_TRUE(is_right);
  ASSERT_GT(child, 0);
  int status = -1;
  waitpid(std::exchange(child, -1), &status, 0);
  EXPECT_EQ(status, 0);
}

INSTANTIATE_TEST_SUITE_P(ThreadCounts, Interrupt, testing::Values(1, 3));

}  // namespace
}  // namespace ridgeline::test
