// What becomes of results files, and of the files around them, however a run ends.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "lab/harness/process.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

class Files : public InFolder {
 protected:
  /// Runs a script in the folder. In it, `bench` is a brief run of the subjects, and `$lab` is the
  /// program itself.
  int shell(const std::string& script) {
    const std::string prelude = R"(cd "$0"; lab=$1
      bench() { "$lab" --no-roof --min-time-per-test 0.001 "$@"; }
    )";
    const Outcome outcome = run_words("sh", {"-c", prelude + script, path(""), SUBJECTS});
    output = outcome.output;
    return outcome.status;
  }

  std::string text(const std::string& name) const {
    return (std::ostringstream() << std::ifstream(path(name)).rdbuf()).str();
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : fs::directory_iterator(path("")))
      all.push_back(entry.path().filename());
    return all;
  }

  /// The subjects that send a signal do so in their third case.
  void expect_two_cases_in(const std::string& name) const {
    const Results results = read_results(path(name));
    EXPECT_TRUE(results.interrupted);
    EXPECT_EQ(results.rows.size(), 2);
  }

  std::string output;
};

class EndedBy : public Files, public testing::WithParamInterface<std::pair<std::string, int>> {
 protected:
  void stop_a_run(const std::string& flags) {
    EXPECT_EQ(shell("bench " + GetParam().first + " " + flags), 128 + GetParam().second);
  }
};

INSTANTIATE_TEST_SUITE_P(Signals, EndedBy,
                         testing::Values(std::pair("interrupted", SIGINT),
                                         std::pair("terminated", SIGTERM),
                                         std::pair("killed", SIGKILL)),
                         [](const auto& test) { return test.param.first; });

TEST_P(EndedBy, FinishedRowsAreInANewFile) {
  stop_a_run("--output-json r.json --output-csv r.csv");
  expect_two_cases_in("r.json");
  EXPECT_THAT(text("r.csv"), HasSubstr("_N2"));
  EXPECT_THAT(names(), UnorderedElementsAre("r.json", "r.csv"));
}

TEST_P(EndedBy, NoFileIsReplaced) {
  ASSERT_EQ(shell("bench copy --output-json r.json --output-csv r.csv"), 0);
  const std::string json = text("r.json");
  const std::string csv = text("r.csv");
  for (const std::string partial : {"r.partial", "r.partial-2"}) {
    stop_a_run("--output-json r.json --output-csv r.csv");
    EXPECT_THAT(output, AllOf(HasSubstr(partial + ".json"), HasSubstr(partial + ".csv")));
    expect_two_cases_in(partial + ".json");
    EXPECT_THAT(text(partial + ".csv"), HasSubstr("_N2"));
  }
  EXPECT_EQ(text("r.json"), json);
  EXPECT_EQ(text("r.csv"), csv);
}

TEST_F(Files, ACompleteRunReplacesTheFileThroughItsLinkAndLeavesNoOther) {
  ASSERT_EQ(shell("echo old > r.json; echo other > r.partial.json; ln -s r.json link\n"
                  "bench copy --output-json link"),
            0);
  EXPECT_FALSE(read_results(path("r.json")).interrupted);
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(text("r.partial.json"), "other\n");
  EXPECT_THAT(names(), UnorderedElementsAre("r.json", "r.partial.json", "link"));
}

TEST_F(Files, UnfinishedRowsTakeNoOtherOutputsName) {
  shell("echo old > r; bench interrupted --output-json r --output-csv r.partial");
  expect_two_cases_in("r.partial-2");
  EXPECT_THAT(text("r.partial"), HasSubstr("Case Name"));
}

TEST_F(Files, StandardOutputIsWrittenToWhereverItLeads) {
  for (const std::string name : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"}) {
    ASSERT_EQ(shell("ln -sf /dev/stdout link\n{ echo before; bench copy --output-json " + name +
                    "; echo after; } > log"),
              0);
    const std::string log = text("log");
    const std::size_t start = log.find("{\n");
    EXPECT_THAT(log.substr(0, start), AllOf(StartsWith("before\n"), HasSubstr("3 verified")));
    ASSERT_TRUE(log.ends_with("}\nafter\n")) << log;
    EXPECT_EQ(parse_results(log.substr(start, log.rfind("after") - start)).rows.size(), 6);
  }
}

TEST_F(Files, APipeGetsTheResultsOnce) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  ASSERT_EQ(shell("cat pipe > r.json & bench copy --output-json pipe; wait"), 0);
  EXPECT_EQ(read_results(path("r.json")).rows.size(), 6);
  EXPECT_TRUE(fs::is_fifo(path("pipe")));
}

TEST_F(Files, MergeAndReportPrintOnlyTheirResultToStandardOutput) {
  ASSERT_EQ(shell(R"(bench copy --output-json r.json; echo before > log
                     "$lab" merge r.json -o /dev/stdout >> log
                     "$lab" report r.json -o /dev/stdout > page)"),
            0);
  EXPECT_EQ(text("log"), "before\n" + text("r.json"));
  EXPECT_EQ(text("page"), render(read_results(path("r.json")), Format::html));
}

TEST_F(Files, OneOutputThatFailsLosesNoOther) {
  EXPECT_EQ(shell("bench copy --output-json /dev/full --output-csv /dev/stdout --output-html r"),
            2);
  EXPECT_THAT(output, AllOf(HasSubstr("/dev/full: cannot write: No space"), HasSubstr("Case Name"),
                            HasSubstr("3 verified")));
  EXPECT_THAT(text("r"), HasSubstr("copy_N10_cpu"));
}

TEST_F(Files, NoNameLetsAnOutputReplaceAnInputOrAnotherOutput) {
  ASSERT_EQ(shell(R"(bench copy --output-json r.json; mkdir folder; cp "$lab" program
                     ln r.json hard.md; ln -s r.json soft.md; ln -s new dangling)"),
            0);
  const std::string before = text("r.json");
  const auto expect_refused = [&](const std::string& command, const std::string& cause) {
    EXPECT_EQ(shell(command), 2) << command;
    EXPECT_THAT(output, AllOf(HasSubstr(cause), Not(HasSubstr("verified")))) << command;
    EXPECT_EQ(text("r.json"), before) << command;
  };
  for (const std::string name :
       {"hard.md", "soft.md", "folder/../soft.md", "/dev/fd/3 3>>r.json"}) {
    expect_refused("$lab merge r.json -o " + name, "would replace an input");
    expect_refused("$lab report r.json -o " + name, "would replace an input");
    expect_refused("bench copy --output-json r.json --output-csv " + name, "to one file");
  }
  expect_refused("bench copy --output-json new --output-csv dangling", "to one file");
  expect_refused("lab=$PWD/program; bench copy --output-json program", "would replace an input");
}

TEST_F(Files, ALinkThatLeadsNowhereIsRefusedBeforeTheRun) {
  for (const std::string target : {"absent/r.json", "link"}) {
    EXPECT_EQ(shell("rm -f link; ln -s " + target + " link; bench copy --output-json link"), 2);
    EXPECT_THAT(output, AllOf(HasSubstr("link: cannot write"), Not(HasSubstr("verified"))));
  }
}

}  // namespace
}  // namespace ridgeline::lab
