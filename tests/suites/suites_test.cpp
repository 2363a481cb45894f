// The suites' own checks must be able to fail.

#include "suites/suites.h"

#include <gmock/gmock.h>

#include "lab/cases/contents.h"
#include "ridgeline/ridgeline.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Sizes;
using lab::Tensors;

/// Declares a case of the suite, and expects its check to refuse one more implementation.
template <class Function>
void expect_caught(const lab::Benchmark& suite, const lab::Config& config, Function wrong) {
  lab::Case c(suite.operators[0], config);
  lab::declare(suite, c);
  c.implementation("wrong", wrong);
  const auto rows = lab::measure(c, {.timing = {.rounds = 1, .iterations = 1}, .roof = false});
  EXPECT_EQ(rows.front().status, lab::Status::verified) << rows.front().message;
  EXPECT_EQ(rows.back().status, lab::Status::failed);
}

TEST(Suites, DropoutCatchesAnotherMaskAndAnotherScale) {
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32}) {
    const lab::Config config{{{"shape", Sizes{9, 37}}, {"dtype", dtype}, {"p", 0.1}}};
    expect_caught(dropout_suite(), config, [](Tensors t) { return dropout(t[0], 0.1, true, 43); });
    expect_caught(dropout_suite(), config,
                  [](Tensors t) { return dropout(t[0], 0.1, true, 42, 1); });
    expect_caught(dropout_suite(), config,
                  [](Tensors t) { return dropout(t[0], 0.1, true, 42) * 1.02; });
  }
}

TEST(Suites, RepeatCatchesInterleavingAndTheWrongShape) {
  const lab::Config config{{{"shape", Sizes{3}}, {"repeats", Sizes{1, 2}}}};
  expect_caught(repeat_suite(), config,
                [](Tensors t) { return t[0].view({3, 1}).repeat({1, 2}).view({1, 6}); });
  expect_caught(repeat_suite(), config, [](Tensors t) { return t[0].repeat({2, 1}); });
}

TEST(Suites, FusedCatchesReassociation) {
  expect_caught(fused_suite(), {{{"N", 64}}}, [](Tensors t) { return (t[0] * t[0]) * t[1]; });
}

TEST(Suites, BinaryCatchesANarrowSum) {
  expect_caught(
      binary_suite(),
      {{{"M", 2}, {"N", 3}, {"K", 5}, {"dtype_one", DType::int8}, {"dtype_two", DType::int32}}},
      [](Tensors t) { return (t[0] + t[1].to(DType::int8)).to(DType::int32); });
}

}  // namespace
}  // namespace ridgeline::benchmarks
