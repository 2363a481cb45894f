#include "lab/hunting/trial.h"

#include <gmock/gmock.h>

#include <set>

#include "lab/harness/process.h"
#include "lab/hunting/sampling.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

using testing::ElementsAre;

const std::vector<Benchmark>& benchmarks() {
  static const std::vector<Benchmark> all = {
      {.operators = {"op"},
       .configs = cross_product_configs(
           {{"shape", {Sizes{4, 4}, Sizes{4, 4, 4}}}, {"K", {4}}, {"mode", {"a=b", "c"}}}),
       .fuzz = {.sizes = {"shape", "K"}, .strides = true}}};
  return all;
}

Trial drawn(std::uint32_t seed, int index) {
  Draw draw(seed, index, Aim::wrong);
  Trial trial = draw.trial(benchmarks(), 1000);
  draw.add_layouts(trial, {.operands = {{"x.1", 3, false}, {"out", 3, true}}});
  return trial;
}

TEST(Layout, ChangesStridesAndNotValues) {
  const Tensor x = arange(24).view({2, 3, 4});
  const Tensor laid = with_layout(x, {.order = {2, 0, 1}, .steps = {1, -2, 1}, .offset = 3});
  EXPECT_THAT(laid.strides(), ElementsAre(6, -2, 12));
  check_close(laid, x);
}

TEST(Layout, AZeroStepBroadcastsTheFirstSlice) {
  const Tensor x = arange(6).view({2, 3});
  const Tensor laid = with_layout(x, {.steps = {0, 1}});
  EXPECT_EQ(laid.stride(0), 0);
  check_close(laid, x.slice(0, 0, 1).expand({2, 3}));
}

TEST(Draw, TrialsAreVariedBoundedAndSurviveTheirWords) {
  std::set<std::vector<std::string>> distinct;
  std::set<std::int64_t> input_steps;
  std::set<std::int64_t> output_steps;
  for (int index = 0; index < 200; ++index) {
    Trial trial = drawn(5, index);
    const auto words = to_words(trial);
    EXPECT_EQ(words, to_words(drawn(5, index)));
    EXPECT_EQ(words, to_words(parse_trial(benchmarks(), words)));
    distinct.insert({words, to_words(drawn(6, index))});

    std::int64_t product = 1;
    for (const std::int64_t* size : trial.sizes()) product *= *size;
    EXPECT_THAT(product, testing::AllOf(testing::Ge(1), testing::Le(1000)));
    for (const std::int64_t step : trial.layouts["x.1"].steps) input_steps.insert(step);
    for (const std::int64_t step : trial.layouts["out"].steps) output_steps.insert(step);
  }
  EXPECT_GT(distinct.size(), 350);
  EXPECT_THAT(input_steps, ElementsAre(-2, -1, 0, 1, 2, 3));
  EXPECT_THAT(output_steps, ElementsAre(-2, -1, 1, 2, 3));
}

TEST(ShellCommand, WordsStayText) {
  EXPECT_EQ(run_words("printf", {"<%s>", "it's", "$(echo no)", "", "a b", "[*]"}).output,
            "<it's><$(echo no)><><a b><[*]>");
}

}  // namespace
}  // namespace ridgeline::lab
