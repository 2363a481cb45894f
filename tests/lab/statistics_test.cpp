#include "lab/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <vector>

namespace ridgeline::lab {
namespace {

TEST(Statistics, QuantilesInterpolateAsNumPyDoes) {
  const std::vector<double> sample = {7, 1, 10, 2, 4, 3};
  EXPECT_EQ(quantile(sample, 0), 1);
  EXPECT_EQ(quantile(sample, 0.25), 2.25);
  EXPECT_EQ(median(sample), 3.5);
  EXPECT_EQ(quantile(sample, 1), 10);
  EXPECT_EQ(interquartile_range(sample), 4);
  EXPECT_EQ(mean(sample), 4.5);
  EXPECT_DOUBLE_EQ(geometric_mean(std::vector{1.0, 4.0, 16.0}), 4);
}

TEST(Statistics, EmptySamplesAndNaNGiveNaN) {
  EXPECT_TRUE(std::isnan(median({})));
  EXPECT_TRUE(std::isnan(geometric_mean({})));
  EXPECT_TRUE(std::isnan(median(std::vector{1.0, std::nan(""), 2.0})));
  EXPECT_TRUE(std::isnan(median_interval({}).low));
}

TEST(Statistics, MedianIntervalUsesTheTextbookRanks) {
  const auto interval_of = [](std::size_t count) {
    std::vector<double> ranks(count);
    std::iota(ranks.begin(), ranks.end(), 1);
    return median_interval(ranks);
  };
  EXPECT_EQ(interval_of(5).low, 1);
  EXPECT_DOUBLE_EQ(interval_of(5).confidence, 0.9375);
  EXPECT_EQ(interval_of(10).low, 2);
  EXPECT_EQ(interval_of(10).high, 9);
  EXPECT_EQ(interval_of(100).low, 40);
  EXPECT_EQ(interval_of(100).high, 61);
  EXPECT_EQ(interval_of(10000).low, 4902);
}

TEST(Statistics, MedianIntervalCoversASkewedDistribution) {
  std::mt19937 engine(1);
  std::exponential_distribution<double> draw;
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> sample(17);
    for (double& value : sample) value = draw(engine);
    const Interval interval = median_interval(sample);
    covered += interval.low <= std::log(2) && std::log(2) <= interval.high ? 1 : 0;
  }
  EXPECT_NEAR(covered / 2000.0, 0.951, 0.015);
}

}  // namespace
}  // namespace ridgeline::lab
