// A file of format 1, which every release must read: as it is, edited and damaged.

#include <sys/resource.h>

#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "core/files.h"
#include "support/engine.h"
#include "support/graph_files.h"

namespace ridgeline::test {
namespace {

namespace fs = std::filesystem;
using boost::algorithm::replace_all_copy;

std::string contents(const fs::path& path) {
  return core::read_file(path, [](auto... /*unused*/) {});
}

const std::string& sample() {
  static const std::string text = contents(SAMPLE);
  return text;
}

TEST(GraphFileOfFormat1, LoadsAndRuns) {
  const Kernel kernel = load(SAMPLE);
  const Tensor x = full({2, 3}, 2.0);
  const std::vector<Tensor> results = kernel.run({x});
  EXPECT_HOLDS(results.at(0), float32, -16, -48, -80, -16, -48, -80);
  EXPECT_HOLDS(results.at(1), int64, 9, 9, 1, 1);
  EXPECT_HOLDS(results.at(2), float32, -2, -2, -2, -2, -2, -2);
  EXPECT_HOLDS(kernel.run({x.slice(0, 1), 1.0, false}).at(0), float32, 30, 94, 158);
  EXPECT_ERROR(kernel.run({x, 1.0, false, 3}), ValueError, "input rows: it makes SS(-2) 3");
  EXPECT_EQ(saved_text(kernel), sample());
}

TEST(GraphFileOfFormat1, ReadsTheSameAfterAnEditor) {
  const auto lines_end = [](const char* end) { return replace_all_copy(sample(), "\n", end); };
  for (const std::string& text :
       {lines_end("\r\n"), lines_end("\r"), lines_end(" \t\n"), lines_end("\n\n"),
        lines_end("\n\t"), lines_end(" # é, \"a note\n# return\n"), "\xEF\xBB\xBF" + sample(),
        "# A title\n\n" + sample(), sample().substr(0, sample().size() - 1),
        replace_all_copy(sample(), "  ", ""), replace_all_copy(sample(), ", ", ",\t"),
        replace_all_copy(sample(), "%1", "%named.")}) {
    EXPECT_EQ(saved_text(from_saved_text(text)), sample());
  }
}

TEST(GraphFileOfFormat1, IsRefusedIfCutShortAnywhere) {
  for (std::size_t length = 0; length + 1 < sample().size(); ++length) {
    EXPECT_THAT([&] { from_saved_text(sample().substr(0, length)); },
                testing::ThrowsMessage<Error>(testing::ContainsRegex("^f.rlg:[0-9]+:[0-9]+: .")))
        << length;
  }
}

TEST(GraphFileOfFormat1, DamageGivesTheLineAndTheCause) {
  const std::vector<std::array<std::string, 3>> edits{
      {"graph 1", "graph 2", "1:1: the file has format 2, and this release reads only up to 1"},
      {"ridgeline graph 1", "graph(%x):", "1:1: this is not a graph file"},
      {"x: float32", "x: float33", "2:15: expected a type"},
      {"[SS(-2), 3]", "[-2, 3]", "2:23: a size is 0 or more"},
      {"like [2, 3]", "like [2, -3]", "2:6: the example is neither"},
      {"much\"", "much", "3:12: a string has no closing quote"},
      {"how much", "how\\much", "3:12: a string has an escape other than"},
      {"or else True", "or else 1", "4:6: the default is an int, but the input is a bool"},
      {"rows: an int", "rows: a list", "5:6: only an int can be a size"},
      {"[1, 8]", "[1]", "6:6: each size needs one stride"},
      {"[1, 8]", "[1, 1000000000]", "6:6: the gaps between the weights' elements pass the limit"},
      {"[1, 8]", "[1, 8], on cuda:200", "24:1: device cuda:200 is not available"},
      {"[8, 3], strides [1, 8]", "[8000000000, 3]",
       "24:1: captured0 has 96000000000 bytes, but the file is cut short"},
      {"[8, 3], strides [1, 8]", "[7, 3]",
       "26:1: captured0 is damaged or cut short after 72 of its 84"},
      {"= captured1", "= captured2", "7:6: the next weight must be captured1"},
      {"sum(%4", "sum(%40", "8:10: %40 is not defined"},
      {"sum(", "system(", "8:6: system is not an operator"},
      {"dim=[0]", "dim=[18446744073709551616]",
       "8:19: expected a value, or a constant that 64 bits"},
      {"%7 = mul", "%6 = mul", "9:1: %6 is defined twice"},
      {"alpha=%7", "beta=%7", "has no parameter beta"},
      {"%10 = neg", "%10, %20 = neg", "12:14: neg has one result, not 2"},
      {"neg(%8)", "neg(%8, %0)", "12:9: neg: has too many arguments"},
      {"yield %10", "yield", "11:6: the branch has 1 results, but an arm yields 0"},
      {"yield %11", "yield %10", "17:9: %10 is not defined"},
      {"-0.0", "nan(0x1)", "22:30: these are not the bits of a NaN"},
      {"AAAAAAAAgD8", "AAAAAAAAgD9",
       "24:1: captured0 is damaged: its elements do not have this checksum"},
      {"AAAAAAAAgD8", "AAAAAAA!gD8",
       "25:1: captured0 is damaged or cut short after 0 of its 96 bytes"},
      {"captured1, crc32", "end #", "27:1: expected the elements of captured1"},
      {"\nend\n", "\nend\nend\n", "30:1: expected nothing after \"end\""}};
  for (const auto& edit : edits) {
    EXPECT_ERROR(from_saved_text(replace_all_copy(sample(), edit[0], edit[1])), Error, edit[2]);
  }
  EXPECT_ERROR(from_saved_text(std::string("\xFF\xFEr\0i\0", 6)), ValueError, "in UTF-8");
  EXPECT_ERROR(load("/dev/zero"), ValueError, "/dev/zero:1:1: this is not a graph file");
}

/// Saves the sample where no file may grow to its size.
[[noreturn]] void save_on_a_full_disk(const fs::path& path) {
  const Kernel kernel = load(SAMPLE);
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit bytes{500, 500};
  setrlimit(RLIMIT_FSIZE, &bytes);
  try {
    save(kernel, path);
  } catch (const RuntimeError& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST(GraphFile, AFailedSaveLeavesTheEarlierFile) {
  std::string folder = testing::TempDir() + "ridgeline-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const fs::path path = fs::path(folder) / "f.rlg";
  EXPECT_ERROR(load(path), RuntimeError, "f.rlg: cannot read: No such file");
  const Kernel negate = fuse([](auto x) { return -x; });
  EXPECT_ERROR(save(negate, path / "g.rlg"), RuntimeError, "g.rlg: cannot write: ");
  save(negate, path);

  const Tensor state = zeros({2});
  EXPECT_ERROR(save(fuse([&](auto x) { state.add_(x); }), path), ValueError,
               "f.rlg: add_ writes to a tensor that the kernel has captured");
  EXPECT_EXIT(save_on_a_full_disk(path), testing::ExitedWithCode(0),
              "cannot write: File too large");
  EXPECT_EQ(contents(path), saved_text(negate));
  EXPECT_EQ(fs::remove_all(folder), 2) << "a temporary file was left";
}

}  // namespace
}  // namespace ridgeline::test
