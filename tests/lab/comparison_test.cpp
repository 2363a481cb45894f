#include "lab/compare/comparison.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "lab/compare/pairs.h"
#include "sample_results.h"

namespace ridgeline::lab {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Standard deviations of the logarithm of time.
struct Noise {
  double repetition;
  double of_case;     ///< shared by one case's repetitions in one run
  double of_machine;  ///< shared by a whole run, its roofs included
  double outliers;    ///< the share of repetitions that take up to three times as long
};

constexpr Noise quiet{0.01, 0.005, 0.005, 0.05};
constexpr Noise loud{0.05, 0.04, 0.05, 0.1};

class Simulation {
 public:
  Results run(int cases, Noise noise) {
    Results results = steady_results(cases, 20);
    const double machine = factor(noise.of_machine);
    for (Row& row : results.rows) {
      const double state = machine * factor(noise.of_case);
      for (double& time : row.times) {
        time = 1e-6 * state * factor(noise.repetition);
        if (uniform_(engine_) < noise.outliers) time *= 1 + 2 * uniform_(engine_);
      }
      row.roof_bytes_per_second = 1e10 / machine * factor(noise.repetition / 3);
    }
    return results;
  }

  /// The share of whole comparisons of the same code in which any case is slower or faster.
  double false_alarms(int cases, Noise noise, int trials, const ComparisonOptions& options = {}) {
    double alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const Results before = run(cases, noise);
      const Results after = run(cases, noise);
      alarms += compare_runs(before, after, options).count(Verdict::unchanged) < cases ? 1 : 0;
    }
    fmt::print("{} cases, noise {}: {:.1f}% false alarms\n", cases, noise.repetition,
               100 * alarms / trials);
    return alarms / trials;
  }

 private:
  double factor(double deviation) { return std::exp(deviation * normal_(engine_)); }

  std::mt19937 engine_{7};
  std::normal_distribution<double> normal_;
  std::uniform_real_distribution<double> uniform_;
};

TEST(Shift, UsesTheCriticalValuesOfMannAndWhitney) {
  // The differences are 0, 1, 2... so the lower bound is the largest U that is rejected.
  const auto critical = [](int n, int m, double alpha) {
    std::vector<double> from(n);
    std::vector<double> to(m);
    for (int i = 0; i < n; ++i) from[i] = -i * m;
    std::iota(to.begin(), to.end(), 0);
    return estimate_shift(from, to, alpha).low;
  };
  EXPECT_EQ(critical(3, 3, 0.05), -INFINITY);
  EXPECT_EQ(critical(4, 4, 0.05), 0);
  EXPECT_EQ(critical(10, 10, 0.05), 23);
  EXPECT_EQ(critical(20, 5, 0.05), 20);
  EXPECT_EQ(critical(20, 20, 0.01), 105);
  EXPECT_EQ(critical(40, 40, 0.05), 596);
  EXPECT_EQ(critical(50, 50, 0.05), 965);
  EXPECT_EQ(repetitions_needed(0.05 / 400), 9);
}

TEST(Speedup, IsNotWidenedByDriftThatARoundShares) {
  const Row baseline{.times = {1, 2, 1, 3, 1, 2, 4, 1}};
  Row row = baseline;
  scale_times(row, 1 / 1.05);
  const Shift shift = log_speedup(row, baseline).value();
  EXPECT_NEAR(std::exp(shift.low), 1.05, 1e-9);
  EXPECT_NEAR(std::exp(shift.high), 1.05, 1e-9);
  row.times.pop_back();
  EXPECT_LT(log_speedup(row, baseline).value().low, 0);
  EXPECT_FALSE(log_speedup(row, Row{}));
}

TEST(Comparison, RaisesFewFalseAlarms) {
  Simulation simulation;
  for (const Noise noise : {quiet, loud}) {
    for (const int cases : {1, 5, 10, 50})
      EXPECT_LT(simulation.false_alarms(cases, noise, 500), 0.05);
    EXPECT_LT(simulation.false_alarms(400, noise, 100), 0.05);
  }
}

TEST(Comparison, WouldRaiseManyIfItIgnoredDrift) {
  EXPECT_GT(Simulation().false_alarms(50, loud, 100, {.drift = 0}), 0.5);
}

TEST(Comparison, FindsAFivePercentSlowdown) {
  Simulation simulation;
  for (const int cases : {1, 50}) {
    int found = 0;
    for (int trial = 0; trial < 500; ++trial) {
      const Results before = simulation.run(cases, quiet);
      Results after = simulation.run(cases, quiet);
      scale_times(after.rows[0], 1.05);
      found += compare_runs(before, after).cases[0].verdict == Verdict::slower ? 1 : 0;
    }
    fmt::print("{} cases: found in {:.1f}%\n", cases, found / 5.0);
    EXPECT_GE(found, 450);
  }
}

TEST(Comparison, DoesNotTakeAWidespreadSlowdownForDrift) {
  const Results before = steady_results(50);
  for (const double step : {0.0, 0.05}) {
    Results after = before;
    for (Row& row : after.rows) scale_times(row, 1.2 + step * row.position);
    const Comparison comparison = compare_runs(before, after);
    EXPECT_EQ(comparison.count(Verdict::slower), 50);
    EXPECT_THAT(comparison.warnings, Contains(HasSubstr("the median case changed by +")));
  }
}

TEST(Comparison, ExcusesWhatTheRoofShares) {
  Results before = steady_results(2);
  for (Row& row : before.rows) row.roof_bytes_per_second = 1.2e10;
  Results after = before;
  for (Row& row : after.rows) scale_times(row, 1.2);
  after.rows[0].roof_bytes_per_second = 1e10;
  const Comparison comparison = compare_runs(before, after);
  EXPECT_EQ(comparison.cases[0].verdict, Verdict::unchanged);
  EXPECT_EQ(comparison.cases[1].verdict, Verdict::slower);
}

/// The share of comparisons in which some row is called slower, when the first row's true change is
/// `change`. Pairs scatter by 2%, and one process in ten is slow throughout.
double share_of_regressions(std::size_t rows, double change) {
  std::mt19937 engine(7);
  std::normal_distribution<double> noise(0, 0.02);
  const auto slow_process = [&] { return engine() % 10 == 0 ? 0.3 : 0; };
  constexpr int trials = 400;
  int regressions = 0;
  for (int trial = 0; trial < trials; ++trial) {
    bool is_slower = false;
    for (std::size_t row = 0; row < rows; ++row) {
      std::vector<double> shifts;
      PairedVerdict judged;
      while (!judged.is_final && shifts.size() < 60) {
        const double of_new = slow_process();
        shifts.push_back(std::log1p(row == 0 ? change : 0) + noise(engine) + of_new -
                         slow_process());
        judged = judge_pairs(shifts, rows, {});
      }
      is_slower |= judged.verdict == Verdict::slower;
    }
    regressions += static_cast<int>(is_slower);
  }
  fmt::print("{} rows, {}% slower: {}% fail\n", rows, 100 * change, 100.0 * regressions / trials);
  return static_cast<double>(regressions) / trials;
}

TEST(Pairs, FindFivePercentWithFewFalseAlarmsThoughJudgedAfterEveryPair) {
  for (const std::size_t rows : {1, 10}) {
    EXPECT_LT(share_of_regressions(rows, 0), 0.025);
    EXPECT_GT(share_of_regressions(rows, 0.05), 0.9);
  }
}

TEST(Comparison, GivesEachCaseItsVerdict) {
  Results before = steady_results(8, 1000);
  Results after = before;
  for (Results* run : {&before, &after}) run->rows[3].status = Status::failed;
  scale_times(after.rows[0], 2);
  scale_times(after.rows[1], 0.5);
  after.rows[2].status = before.rows[4].status = Status::failed;
  after.rows[5].status = Status::skipped;
  before.rows[6].times.resize(1);
  after.rows[6].times.resize(1);
  after.rows.push_back({.name = "case7", .times = {1}});
  after.rows.push_back({.name = "new", .status = Status::failed});
  std::vector<Verdict> verdicts;
  for (const CaseChange& change : compare_runs(before, after, {.drift = 0}).cases) {
    verdicts.push_back(change.verdict);
  }
  using enum Verdict;
  EXPECT_THAT(verdicts, testing::ElementsAre(slower, faster, newly_failed, still_failed, fixed,
                                             missing, undecided, unchanged, added, newly_failed));
}

}  // namespace
}  // namespace ridgeline::lab
