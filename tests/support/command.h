// Running another program from a test.
#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <string>

namespace ridgeline::test {

/// What a shell command prints. The test fails unless the command succeeds.
inline std::string output_of(const std::string& command) {
  FILE* const pipe = popen(command.c_str(), "r");
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0) << command;
  return text;
}

}  // namespace ridgeline::test
