#include "lab/running/selection.h"

#include <gmock/gmock.h>

namespace ridgeline::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<std::string> names(const Configs& configs) {
  std::vector<std::string> all;
  for (const Config& config : configs) all.push_back(case_name("op", config) + ":" + config.tag);
  return all;
}

std::vector<std::string> selected(const Filter& filter) {
  const auto nothing = [](Case& /*c*/) {};
  const std::vector<Benchmark> benchmarks = {
      {.suite = "binary",
       .operators = {"add", "copy_"},
       .configs = cross_product_configs({{"N", {1}}, {"device", {"cpu", "cuda"}}}) +
                  cross_product_configs({{"N", {9}}}, {"long", "nightly"}),
       .declare = nothing},
      {.operators = {"Relu"}, .declare = nothing, .backward = true}};
  std::vector<std::string> all;
  for (const SelectedCase& one : select_cases(benchmarks, filter)) all.push_back(one.name);
  return all;
}

void expect_refused(const Filter& filter, const std::string& message) {
  EXPECT_THAT([&] { selected(filter); }, ThrowsMessage<ValueError>(HasSubstr(message)));
}

TEST(Configs, NamesAreOperatorBenchmarks) {
  const Configs broadcast = config_list({"in_one", "in_two"}, {{Sizes{64, 1, 64}, Sizes{1, 64, 1}}},
                                        {{"device", {"cpu"}}, {"dtype", {DType::float32}}});
  EXPECT_EQ(case_name("add", broadcast[0]),
            "add_in_one[64,1,64]_in_two[1,64,1]_cpu_dtypetorch.float32");
  EXPECT_EQ(case_name("copy_", {{{"p", 1.0}, {"bias", true}, {"mode", "to even"}}}),
            "copy__p1.0_biasTrue_modetoeven");
}

TEST(Configs, RowsAreOutermostAndTagsAreTheLastAxis) {
  EXPECT_THAT(
      names(config_list({"M", "N"}, {{1, 2}, {3, 4}}, {{"K", {5, 6}}}, "long")),
      ElementsAre("op_M1_N2_K5:long", "op_M1_N2_K6:long", "op_M3_N4_K5:long", "op_M3_N4_K6:long"));
  EXPECT_THAT(names(cross_product_configs({{"M", {1, 2}}}, {"a", "b"})),
              ElementsAre("op_M1:a", "op_M1:b", "op_M2:a", "op_M2:b"));
}

TEST(Configs, RefusesMalformedLists) {
  EXPECT_THROW(config_list({"M", "N"}, {{1}}), ValueError);
  EXPECT_THROW(config_list({"M"}, {{1}}, {{"M", {2}}}), ValueError);
  EXPECT_THROW(cross_product_configs({{"M", {}}}), ValueError);
}

TEST(Selection, TakesTheShortTagByDefault) {
  EXPECT_THAT(selected({}),
              ElementsAre("add_N1_cpu", "copy__N1_cpu", "add_N1_cuda", "copy__N1_cuda", "Relu"));
  EXPECT_THAT(selected({.tag = "nightly"}), ElementsAre("add_N9", "copy__N9"));
}

TEST(Selection, ACaseUnderTwoTagsRunsOnce) { EXPECT_EQ(selected({.tag = "all"}).size(), 7); }

TEST(Selection, Filters) {
  EXPECT_THAT(selected({.operators = {"Relu", "add"}, .device = "cpu"}),
              ElementsAre("add_N1_cpu", "Relu"));
  EXPECT_THAT(selected({.operator_ranges = {"b", "q-s"}}), ElementsAre("Relu"));
  EXPECT_THAT(selected({.test_name = "add_N9"}), ElementsAre("add_N9"));
  EXPECT_THAT(selected({.device = "cuda", .forward_only = true}),
              ElementsAre("add_N1_cuda", "copy__N1_cuda"));
  EXPECT_EQ(selected({.suites = {"Relu", "binary"}}).front(), "Relu");
}

TEST(Selection, ShardsDealOutTheCases) {
  EXPECT_THAT(selected({.shard = parse_shard("1/3")}), ElementsAre("add_N1_cpu", "copy__N1_cuda"));
  EXPECT_THAT(selected({.shard = parse_shard("2/3")}), ElementsAre("copy__N1_cpu", "Relu"));
  EXPECT_THAT(selected({.shard = parse_shard("3/3")}), ElementsAre("add_N1_cuda"));
  EXPECT_THAT(selected({.shard = parse_shard("9/9")}), ElementsAre());
  for (const char* bad : {"0/3", "4/3", "1", "1/", "1/2x", "a/b", "1/0", ""}) {
    EXPECT_THROW(parse_shard(bad), ValueError) << bad;
  }
}

TEST(Selection, WhatMatchesNothingIsAnErrorWithTheNearestMatch) {
  expect_refused({.suites = {"binray"}}, R"(no suite is named "binray"; the nearest is "binary")");
  expect_refused({.operators = {"add", "copy"}}, R"(the nearest is "copy_")");
  expect_refused({.tag = "lnog"}, R"(the nearest is "long")");
  expect_refused({.test_name = "add_N2_cpu"}, R"(the nearest is "add_N1_cpu")");
  expect_refused({.operator_ranges = {"x-z"}}, "no operator is in that");
  expect_refused({.operator_ranges = {"d-a"}}, "first letters");
  expect_refused({.device = "gpu"}, "gpu");
}

TEST(Selection, RefusesTwoCasesOfOneName) {
  const Benchmark one{.operators = {"add"}, .declare = [](Case& /*c*/) {}};
  EXPECT_THAT([&] { select_cases(std::vector{one, one}, {}); },
              ThrowsMessage<ValueError>(HasSubstr("two cases are named \"add\"")));
}

}  // namespace
}  // namespace ridgeline::lab
