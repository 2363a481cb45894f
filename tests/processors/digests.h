// Comparing what `print_digests` prints on this processor and on another.
#pragma once

#include <fmt/format.h>

#include <sstream>

#include "support/command.h"

namespace ridgeline::test {

/// `launcher` goes before the program, and makes it run on a processor with that vector width.
inline void expect_the_hosts_bits(std::string_view launcher, int vector_bytes,
                                  std::string_view dtypes) {
  std::istringstream expected(output_of(fmt::format("'{}' {}", PRINT_DIGESTS, dtypes)));
  std::istringstream actual(output_of(fmt::format("{} '{}' {}", launcher, PRINT_DIGESTS, dtypes)));
  std::string ours;
  std::string theirs;
  std::getline(expected, ours);
  std::getline(actual, theirs);
  ASSERT_EQ(theirs, std::to_string(vector_bytes));

  const bool both_have_fma = (ours == "16") == (theirs == "16");
  int compared = 0;
  while (std::getline(expected, ours)) {
    ASSERT_TRUE(std::getline(actual, theirs)) << "it lacks " << ours;
    if (ours.starts_with("library") && !both_have_fma) continue;
    EXPECT_EQ(theirs, ours);
    ++compared;
  }
  std::cout << compared << " results compared\n";
  EXPECT_GT(compared, 100);
}

}  // namespace ridgeline::test
