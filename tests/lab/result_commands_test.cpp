#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "harness/process.h"
#include "lab/commands/command_line.h"
#include "sample_results.h"

namespace ridgeline::lab {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class ResultCommands : public InFolder {
 protected:
  std::string save(const std::string& name, const Results& results) const {
    write_results(results, path(name));
    return path(name);
  }

  /// Runs in this process. Afterwards `output` holds what it printed.
  int run(std::vector<std::string> words) {
    std::ostringstream printed;
    CommandContext context{printed, printed};
    words.insert(words.begin(), "lab");
    const int status = run_command_line(words, {}, {}, context);
    output = printed.str();
    return status;
  }

  int compare(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"compare", save("old.json", before), save("new.json", after)});
    return run(flags);
  }

  /// Saves a shard of `after`.
  std::string shard(int index, int count) const {
    Results part = after;
    part.shard = {index, count};
    std::erase_if(part.rows, [&](const Row& row) { return row.position % count != index - 1; });
    return save(fmt::format("{}of{}.json", index, count), part);
  }

  Results before = steady_results(10);
  Results after = before;
  std::string output;
};

TEST_F(ResultCommands, CompareFailsOnlyOnARegression) {
  scale_times(after.rows[1], 0.5);
  EXPECT_EQ(compare(), 0);
  EXPECT_THAT(output, HasSubstr("0 slower, 1 faster, 9 unchanged"));
  scale_times(after.rows[2], 1.1);
  EXPECT_EQ(compare(), 1);
  EXPECT_THAT(output, ContainsRegex("slower +1.01 us +1.11 us +.10.0% .* case2"));
  EXPECT_EQ(compare({"--threshold", "15"}), 0);
  EXPECT_EQ(compare({"--drift", "10"}), 0);
  EXPECT_EQ(compare({"--threshold", "nan"}), 2);
  EXPECT_EQ(compare({"--alpha", "0"}), 2);
}

TEST_F(ResultCommands, CompareReportsFailuresAsText) {
  after.rows[0].status = Status::failed;
  after.rows[0].message = "wrong\x1b[2J";
  EXPECT_EQ(compare(), 1);
  EXPECT_THAT(output, AllOf(HasSubstr("newly fails"), HasSubstr("case0: wrong\\x1b[2J")));
}

TEST_F(ResultCommands, CompareListsMissingCasesAndOtherMachines) {
  after.rows.pop_back();
  before.machine.processor = "Model 7";
  after.machine.processor = "Model 9";
  EXPECT_EQ(compare(), 0);
  EXPECT_THAT(output, AllOf(ContainsRegex("missing .* case9"),
                            HasSubstr("the machines differ: Processor: Model 7 vs Model 9")));
  EXPECT_EQ(compare({"--fail-on-missing"}), 1);
}

TEST_F(ResultCommands, CompareDoesNotPassWithoutAVerdict) {
  before = after = steady_results(10, 3);
  scale_times(after.rows[0], 2);
  EXPECT_EQ(compare(), 2);
  EXPECT_THAT(output, AllOf(HasSubstr("too few repetitions"), HasSubstr("each run needs 6")));
  after.rows.clear();
  EXPECT_EQ(compare(), 2);
  EXPECT_THAT(output, HasSubstr("no case has times in both"));
}

TEST_F(ResultCommands, OtherRowsDoNotCarryASlowdownWithFewSamples) {
  before.rows[0].times = {1e-6};
  for (const auto& [seconds, status] : {std::pair{1e-6, 0}, {1.5e-6, 2}, {1e-4, 1}}) {
    after.rows[0].times = {seconds};
    EXPECT_EQ(compare(), status) << output;
  }
  before.rows[0].times = {100, 101, 102, 103, 1100};
  after.rows[0].times = {1000, 1010, 1020, 1030, 1040};
  before.rows.resize(2);
  after.rows.resize(2);
  EXPECT_EQ(compare(), 2) << output;
}

TEST_F(ResultCommands, CompareWarnsOfOtherVersionsButNotOfOtherCommits) {
  before.notes = {{"Commit", "a"}, {"numpy", "2.3"}, {"torch", "2.14"}};
  after.notes = {{"Commit", "b"}, {"numpy", "2.4"}, {"torch", "2.14"}};
  EXPECT_EQ(compare(), 0);
  EXPECT_THAT(output, HasSubstr("versions differ: numpy: 2.3 vs 2.4\n"));
}

TEST_F(ResultCommands, AComparisonsFilesKeepNamesAsTextAndReplaceNoInput) {
  before.rows[0].name = after.rows[0].name = "=<img>|\xff";
  scale_times(after.rows[0], 2);
  EXPECT_EQ(compare({"--output-html", path("c.html"), "--output-markdown", path("c.md"),
                     "--output-csv", path("c.csv"), "--output-json", path("c.json")}),
            1);
  const auto text_of = [&](const char* name) { return run_words("cat", {path(name)}).output; };
  EXPECT_THAT(text_of("c.html"), AllOf(HasSubstr("=&#60;img&#62;|\\xff"), Not(HasSubstr("<img"))));
  EXPECT_THAT(text_of("c.md"), HasSubstr(R"(| =\<img\>\|\\xff |)"));
  EXPECT_THAT(text_of("c.csv"), HasSubstr("\n'=<img>|\\xff,slower,1.0055,2.011,2,"));
  EXPECT_THAT(text_of("c.json"),
              AllOf(HasSubstr(R"("format_version": 1)"), HasSubstr(R"("regressed": true)")));
  EXPECT_EQ(compare({"--output-csv", "/dev/full", "--output-html", path("after.html")}), 2);
  EXPECT_TRUE(fs::exists(path("after.html")));
  EXPECT_EQ(run({"report", path("c.json")}), 2);
  EXPECT_THAT(output, HasSubstr("it holds a comparison"));
  EXPECT_EQ(compare({"--output-json", path("old.json")}), 2);
  EXPECT_EQ(read_results(path("old.json")), before);
}

TEST_F(ResultCommands, ABadFileIsNamedWithTheCause) {
  std::ofstream(path("cut.json")) << render(before, Format::json).substr(0, 500);
  std::ofstream(path("package.json")) << R"({"name": "app"})";
  fs::create_directory(path("folder"));
  for (const auto& [name, cause] : {std::pair{"cut.json", "not valid JSON"},
                                    {"package.json", "not a results file"},
                                    {"folder", "cannot read: Is a directory"},
                                    {"absent.json", "cannot read: No such file"}}) {
    EXPECT_EQ(run({"compare", save("old.json", before), path(name)}), 2);
    EXPECT_THAT(output, HasSubstr(path(name) + ": " + cause));
  }
}

TEST_F(ResultCommands, MergeRestoresTheSweep) {
  EXPECT_EQ(run({"merge", shard(3, 3), shard(1, 3), shard(2, 3), "-o", path("all.json")}), 0);
  EXPECT_EQ(output, "");
  EXPECT_EQ(read_results(path("all.json")), before);
}

TEST_F(ResultCommands, MergeRefusesWhatIsNotOneWholeSweep) {
  const auto refuses = [&](const std::string& a, const std::string& b, const char* cause) {
    EXPECT_EQ(run({"merge", a, b, "-o", path("all.json")}), 2);
    EXPECT_THAT(output, HasSubstr(cause));
    EXPECT_FALSE(fs::exists(path("all.json")));
  };
  refuses(shard(1, 6), shard(3, 6), "of 6 shards, these are missing: 2, 4-6");
  refuses(shard(1, 2), shard(1, 2), "are both shard 1/2");
  refuses(shard(1, 2), shard(2, 3), "is shard 2/3");
  before.shard = {2, 2};
  refuses(shard(1, 2), save("other.json", before), "both hold case0");

  EXPECT_EQ(run({"merge", shard(1, 2), shard(2, 2), "-o", shard(1, 2)}), 2);
  EXPECT_EQ(run({"merge", shard(1, 2), "--allow-missing", "-o", path("all.json")}), 0);
  EXPECT_TRUE(read_results(path("all.json")).interrupted);
}

TEST_F(ResultCommands, MergeRefusesShardsOfDifferentCommits) {
  after.notes = {{"Commit", "abc"}};
  const std::string first = shard(1, 2);
  after.notes = {{"Commit", "abc with changes"}};
  EXPECT_EQ(run({"merge", first, shard(2, 2), "-o", path("all.json")}), 0);
  after.notes = {{"Commit", "def"}};
  EXPECT_EQ(run({"merge", first, shard(2, 2), "-o", path("all.json")}), 2);
  EXPECT_THAT(output, HasSubstr("different commits: abc vs def"));
}

TEST_F(ResultCommands, AnIncompleteMergeReplacesNoCompleteFile) {
  const std::string all = save("all.json", before);
  EXPECT_EQ(run({"merge", shard(1, 2), "--allow-missing", "-o", all}), 0);
  EXPECT_THAT(output, HasSubstr("all.partial.json"));
  EXPECT_EQ(read_results(path("all.partial.json")).rows.size(), 5);

  const std::string whole_shard = shard(1, 2);
  after.interrupted = true;
  EXPECT_EQ(run({"merge", whole_shard, shard(2, 2), "-o", all}), 0);
  EXPECT_TRUE(read_results(path("all.partial-2.json")).interrupted);
  EXPECT_EQ(read_results(all), before);
}

TEST_F(ResultCommands, AnIncompleteMergeReplacesOnlyOneWhoseRowsItHas) {
  const std::string all = path("all.json");
  EXPECT_EQ(run({"merge", shard(1, 5), "--allow-missing", "-o", all}), 0);
  EXPECT_EQ(run({"merge", shard(1, 5), shard(2, 5), "--allow-missing", "-o", all}), 0);
  EXPECT_EQ(read_results(all).rows.size(), 4);
  EXPECT_EQ(run({"merge", shard(3, 5), "--allow-missing", "-o", all}), 0);
  EXPECT_EQ(read_results(all).rows.size(), 4);
}

TEST_F(ResultCommands, MergeWarnsOfOtherMachinesButNotOfOtherNames) {
  after.machine = {.host_name = "a", .processors = 2};
  const std::string first = shard(1, 2);
  after.machine.host_name = "b";
  EXPECT_EQ(run({"merge", first, shard(2, 2), "-o", path("all.json")}), 0);
  EXPECT_EQ(output, "");
  after.machine.processors = 8;
  EXPECT_EQ(run({"merge", first, shard(2, 2), "-o", path("all.json")}), 0);
  EXPECT_THAT(output, HasSubstr("different machines: Processors: 2 vs 8"));
}

TEST_F(ResultCommands, ReportTakesItsFormatFromTheName) {
  const std::string input = save("run.json", before);
  EXPECT_EQ(run({"report", input}), 0);
  EXPECT_EQ(fs::file_size(path("run.html")), render(before, Format::html).size());
  EXPECT_EQ(run({"report", input, "-o", path("run.csv")}), 0);
  EXPECT_EQ(fs::file_size(path("run.csv")), render(before, Format::csv).size());
  EXPECT_EQ(run({"report", input, "-o", path("run.pdf")}), 2);
  EXPECT_EQ(run({"report", input, "-o", path("absent/run.md")}), 2);
  EXPECT_THAT(output, HasSubstr("absent/run.md: cannot write"));
}

TEST_F(ResultCommands, WritingReplacesAFileWholeAndKeepsLinksAndPermissions) {
  const std::string target = save("target.json", before);
  fs::permissions(target, fs::perms::owner_all);
  fs::create_symlink("target.json", path("link.json"));
  fs::create_hard_link(target, path("reader.json"));
  save("link.json", sample_results());
  EXPECT_EQ(read_results(target), sample_results());
  EXPECT_EQ(read_results(path("reader.json")), before);
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_all);

  fs::create_directory(path("folder"));
  EXPECT_ANY_THROW(save("folder", before));
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 4);
}

TEST_F(ResultCommands, GoogleBenchmarksCompareReadsOurJson) {
  if (!fs::exists(GOOGLE_COMPARE) || run_words(SYSTEM_PYTHON, {"-c", "import scipy"}).status != 0) {
    GTEST_SKIP() << "install libbenchmark-tools and python3-scipy";
  }
  before.rows.push_back({.name = "wrong", .status = Status::failed});
  after = before;
  for (Row& row : after.rows) scale_times(row, 1.5);
  const Outcome outcome =
      run_words(SYSTEM_PYTHON, {GOOGLE_COMPARE, "--no-color", "benchmarks",
                                save("old.json", before), save("new.json", after)});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output,
              AllOf(ContainsRegex("case9 +.0.5000 +.0.5000 +1000 +1500"), HasSubstr("12 vs 12"),
                    ContainsRegex("OVERALL_GEOMEAN +.0.5000"), Not(HasSubstr("WARNING"))));
}

}  // namespace
}  // namespace ridgeline::lab
