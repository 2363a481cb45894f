#include "lab/running/terminal.h"

#include <gmock/gmock.h>

#include <sstream>

namespace ridgeline::lab {
namespace {

using testing::HasSubstr;

/// The table of one case for each implementation.
std::string table_of(const std::vector<std::string>& implementations, int columns,
                     std::int64_t flops = 0) {
  const Benchmark benchmark{.operators = {"op"}, .declare = [](Case& /*c*/) {}};
  const SelectedCase one{.benchmark = &benchmark, .name = "a_case_with_a_long_name"};
  std::ostringstream out;
  TerminalTable table(out, std::span(&one, 1), /*show_settings=*/false, columns);
  for (const std::string& implementation : implementations) {
    table.add(one, std::vector{Row{.name = one.name,
                                   .implementation = implementation,
                                   .status = Status::verified,
                                   .times = {1e-6},
                                   .bytes_read = 8000,
                                   .flops = flops,
                                   .elements = 2000,
                                   .roof_bytes_per_second = 16e9}});
  }
  return out.str();
}

TEST(TerminalTable, GivesANameItsOwnLineOnANarrowTerminal) {
  const std::string figures =
      "  mine   1.00 us   0%     2.00    8.00    16.0    50%            ok\n";
  EXPECT_THAT(table_of({"mine"}, 0), HasSubstr("long_name" + figures));
  EXPECT_THAT(table_of({"mine"}, 120), HasSubstr("long_name" + figures));
  EXPECT_THAT(table_of({"mine"}, 80), HasSubstr("long_name\n" + figures));
}

TEST(TerminalTable, WidensForALongerImplementation) {
  const std::string table = table_of({"mine", "hand_vectorised", "last"}, 0);
  EXPECT_THAT(table, HasSubstr("impl                 time"));
  EXPECT_THAT(table, HasSubstr("hand_vectorised   1.00 us"));
  EXPECT_THAT(table, HasSubstr("last              1.00 us"));
}

TEST(TerminalTable, ShowsFlopsWhereTheySayMoreThanElements) {
  EXPECT_THAT(table_of({"mine"}, 0, 2000), HasSubstr("Gelem/s"));
  EXPECT_THAT(table_of({"mine"}, 0, 6000),
              testing::AllOf(HasSubstr("GFLOP/s"), HasSubstr(" 6.00 ")));
}

}  // namespace
}  // namespace ridgeline::lab
