#include "ridgeline/lab/measurement.h"

#include <gmock/gmock.h>

namespace ridgeline::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Measurement with_spread(double iqr) { return {.raw_times = {1, 1 - iqr / 2, 1 + iqr / 2, 0, 9}}; }

Measurement cell(const std::string& row, const std::string& column, double seconds,
                 int threads = 1) {
  return {.raw_times = {seconds},
          .task_spec = {
              .label = "add", .sub_label = row, .description = column, .num_threads = threads}};
}

TEST(Measurement, SummariesAreForOneCall) {
  const Measurement measurement{.number_per_run = 10, .raw_times = {40, 10, 20, 130}};
  EXPECT_THAT(measurement.times(), ElementsAre(4, 1, 2, 13));
  EXPECT_EQ(measurement.median(), 3);
  EXPECT_EQ(measurement.mean(), 5);
  EXPECT_EQ(measurement.iqr(), 6.25 - 1.75);
}

TEST(Measurement, TheIntervalOfTenBlocksLeavesOutOneAtEachEnd) {
  const auto [low, high] =
      Measurement{.raw_times = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}.confidence_interval();
  EXPECT_EQ(low, 2);
  EXPECT_EQ(high, 9);
}

TEST(Measurement, WarnsAtATenthAndAtAQuarter) {
  EXPECT_FALSE(with_spread(0.099).has_warnings());
  EXPECT_EQ(with_spread(0.101).warning(), "noisy: the interquartile range is 10% of the median");
  EXPECT_THAT(with_spread(0.249).warning(), StartsWith("noisy"));
  EXPECT_THAT(with_spread(0.251).warning(), StartsWith("very noisy"));
  EXPECT_THAT(to_string(with_spread(0.3)), HasSubstr("very noisy"));
}

TEST(Measurement, NoiseCostsSignificantFigures) {
  EXPECT_EQ(with_spread(0).significant_figures(), 4);
  EXPECT_EQ(with_spread(0.002).significant_figures(), 3);
  EXPECT_EQ(with_spread(0.02).significant_figures(), 2);
  EXPECT_EQ(with_spread(1.5).significant_figures(), 1);
  EXPECT_EQ(Measurement().significant_figures(), 1);
}

TEST(Measurement, MergesEqualTasks) {
  const auto merged =
      Measurement::merge(std::vector<Measurement>{{10, {10, 20}, {.stmt = "a"}, {{"key", "value"}}},
                                                  {1, {7}, {.stmt = "b"}},
                                                  {2, {6}, {.stmt = "a"}}});
  ASSERT_EQ(merged.size(), 2);
  EXPECT_THAT(merged[0].raw_times, ElementsAre(1, 2, 3));
  EXPECT_EQ(merged[0].number_per_run, 1);
  EXPECT_TRUE(merged[0].metadata.empty());
  EXPECT_EQ(merged[1].title(), "b");
}

TEST(CompareTable, HasRowsByThreadsAndColumnsByDescription) {
  EXPECT_EQ(
      compare_table(std::vector{cell("small", "ours", 1e-6, 2), cell("small", "ours", 2e-6),
                                cell("small", "theirs", 5e-6), cell("large", "theirs", 1.25e-3)}),
      "[--------- add ---------]\n"
      "        | ours  | theirs \n"
      "1 thread: ---------------\n"
      "  small |  2.0  |    5.0 \n"
      "  large |       | 1250.0 \n"
      "2 threads: --------------\n"
      "  small |  1.0  |        \n"
      "Times are in microseconds (us).\n");
}

TEST(CompareTable, TrimsAndColours) {
  Measurement rough = cell("x", "rough", 0);
  rough.raw_times = {1111e-6, 1234e-6, 1357e-6, 1000e-6, 1500e-6};
  const std::vector measurements = {cell("x", "best", 100e-6), rough};
  EXPECT_THAT(compare_table(measurements), HasSubstr(" 1234.0!"));
  EXPECT_THAT(compare_table(measurements, {.trim_significant_figures = true}), HasSubstr(" 1000!"));
  const std::string coloured =
      compare_table(measurements, {.color = CompareOptions::Color::by_row});
  EXPECT_THAT(coloured, HasSubstr("\033[1;92m100.0 \033[0m | \033[1;31m1234.0!\033[0m"));
}

}  // namespace
}  // namespace ridgeline::lab
