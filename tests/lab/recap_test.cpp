#include "lab/results/recap.h"

#include <gmock/gmock.h>

namespace ridgeline::lab {
namespace {

/// It moves 1,000 bytes, which would take a microsecond at the roof.
Row row(const std::string& suite, const std::string& name, double seconds) {
  return {.suite = suite,
          .name = name,
          .status = Status::verified,
          .times = {seconds},
          .bytes_read = 1000,
          .roof_bytes_per_second = 1e9};
}

TEST(Recap, HasALineForEachSuiteFromItsFastestRows) {
  Results results;
  results.rows = {
      row("large", "a", 8e-6), row("large", "a", 2e-6),
      row("large", "b", 4e-6), row("large", "c", 10e-6),
      row("tiny", "d", 50e-9), {.suite = "wrong", .name = "e", .status = Status::failed}};
  results.rows[1].implementation = "faster";
  results.rows[4].status = Status::unverified;
  EXPECT_EQ(recap(results), R"(
In short, with the fastest implementation of each case:
  large  calls take 2.00 us to 10.0 us, typically at 25% of the roof
  tiny   a call takes 50.0 ns
  wrong  nothing was timed
At 100% of the roof, a call is as fast as this machine can move its bytes.
Results that were checked and are right: 4. Failed: 1. Not checked: 1.
)");
}

TEST(Recap, IsEmptyForOneSuite) {
  Results results;
  results.rows = {row("only", "a", 1e-6), row("only", "b", 1e-6)};
  EXPECT_EQ(recap(results), "");
}

}  // namespace
}  // namespace ridgeline::lab
