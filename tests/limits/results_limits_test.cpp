// Results files past each limit are refused early.

#include <filesystem>

#include "limits/capped.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {

TEST(ResultsLimits, SizeOfAFile) {
  const std::string path = testing::TempDir() + "ridgeline_sparse_" + std::to_string(getpid());
  std::ofstream(path) << '{';
  std::filesystem::resize_file(path, (1 << 30) + 1);
  EXPECT_REFUSED(16, read_results(path), "more than the limit of 1073741824 bytes");
  std::filesystem::remove(path);
}

TEST(ResultsLimits, AFileWithNoEnd) {
  EXPECT_REFUSED(2048, read_results("/dev/zero"), "more than the limit of 1073741824 bytes");
}

TEST(ResultsLimits, Nesting) {
  const std::string text(10'000'000, '[');
  EXPECT_REFUSED(32, parse_results(text), "nests more than 100 levels deep");
}

TEST(ResultsLimits, MembersOfAnObject) {
  std::string text = "{";
  for (int i = 0; i < 1'000'000; ++i) text += '"' + std::to_string(i) + "\":0,";
  EXPECT_REFUSED(32, parse_results(text), "an object has more than 4096 members");
}

TEST(ResultsLimits, Values) {
  std::string text = "[],";
  while (text.size() < 90'000'000) text += text;
  text.insert(0, "[");
  EXPECT_REFUSED(128, parse_results(text), "more than 33554432 values");
}

TEST(ResultsLimits, PunctuationInTextDoesNotCount) {
  const std::string name = std::string(5000, '[') + std::string(5000, ':');
  const Results results =
      parse_results(R"({"benchmarks": [{"real_time": 1, "name": "\")" + name + "\"}]}");
  EXPECT_EQ(results.rows.at(0).name, '"' + name);
}

}  // namespace
}  // namespace ridgeline::lab
