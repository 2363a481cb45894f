// `compare --run`, on two programs with a simulated clock.

#include <gmock/gmock.h>

#include <fstream>

#include "lab/harness/process.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class CompareRun : public InFolder {
 protected:
  /// The suite "builds" of a program in which `change` has been made.
  static std::string build(const std::string& change, const std::string& flags = "") {
    return "CHANGE=" + change + " " + SUBJECTS + " builds --iterations 2 --threads 1 " + flags;
  }

  int compare(const std::string& old_side, const std::string& new_side,
              std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"compare", "--run", old_side, new_side});
    const Outcome outcome = run_words(SUBJECTS, flags);
    output = outcome.output;
    return outcome.status;
  }

  std::string text_of(const std::string& name) const {
    return run_words("cat", {path(name)}).output;
  }

  std::string output;
};

TEST_F(CompareRun, TheSameBuildPassesOnceTenPairsAgree) {
  EXPECT_EQ(compare(build("none"), build("none")), 0);
  EXPECT_THAT(output, AllOf(HasSubstr("0 slower, 0 faster, 6 unchanged"), HasSubstr("10 pairs")));
}

TEST_F(CompareRun, FivePercentFailsAndAllFilesAreWritten) {
  EXPECT_EQ(compare(build("none", "--output-json " + path("old.json")), build("slower"),
                    {"--output-json", path("c.json"), "--output-markdown", path("c.md"),
                     "--output-html", path("c.html")}),
            1);
  EXPECT_THAT(output, ContainsRegex("slower +2.00 us +2.10 us +.5.0% .* builds_N2/changed"));
  EXPECT_THAT(output, HasSubstr("1 slower, 0 faster, 5 unchanged"));
  EXPECT_EQ(read_results(path("old.json")).rows.at(5).times.size(), 10 * 8);
  EXPECT_THAT(text_of("c.json"), HasSubstr(R"("verdict": "slower")"));
  EXPECT_THAT(text_of("c.md"), HasSubstr("## Regression: 1 slower"));
  EXPECT_THAT(text_of("c.html"), HasSubstr("<h1>Regression: 1 slower"));
  EXPECT_EQ(compare(build("slower"), build("none")), 0);
  EXPECT_THAT(output, HasSubstr("0 slower, 1 faster"));
}

TEST_F(CompareRun, AFaultOnOneSideFailsOneRowAndTheRestGoOn) {
  for (const auto& [change, message] : {std::pair{"crashes", "crashed: Segmentation fault"},
                                        {"hangs", "timed out after 2 s"},
                                        {"wrong", "right at first"}}) {
    EXPECT_EQ(compare(build("none"), build(change), {"--timeout", "2"}), 1);
    EXPECT_THAT(output, AllOf(HasSubstr(std::string("builds_N2/changed: ") + message),
                              HasSubstr("5 unchanged, 1 newly fails")));
  }
  EXPECT_EQ(compare(build("crashes"), build("none")), 0);
  EXPECT_THAT(output, HasSubstr("5 unchanged, 1 fixed"));
}

TEST_F(CompareRun, CasesOfOneSideAreListed) {
  EXPECT_EQ(compare(build("none", "--set N=1,2"), build("none", "--set N=2,3")), 0);
  EXPECT_THAT(output, HasSubstr("2 unchanged, 2 missing, 2 added"));
}

TEST_F(CompareRun, ItDoesNotPassWithoutAVerdict) {
  EXPECT_EQ(compare(build("none"), build("slower"), {"--time-limit", "0"}), 2);
  EXPECT_THAT(output, HasSubstr("the time was up before 3 cases had run"));
  EXPECT_EQ(compare(build("none"), "echo oops >&2; exit 7"), 2);
  EXPECT_THAT(output, AllOf(HasSubstr("exited with status 7 before it offered any case"),
                            HasSubstr("\n  oops")));
}

TEST_F(CompareRun, ASideThatStopsStartingLosesNoSamples) {
  const std::string once = "mkdir " + path("started") + " && " + build("none");
  EXPECT_EQ(compare(build("none", "--output-json " + path("old.json")), once), 2);
  EXPECT_THAT(output, HasSubstr("exited with status 1 as it started again"));
  EXPECT_EQ(read_results(path("old.json")).rows.at(0).times.size(), 8);
}

TEST_F(CompareRun, KillingItEndsASideThatHangs) {
  // Both sides inherit the pipe that is read here, so this returns only once they are gone.
  const std::string side = "sleep 0.2; kill -KILL $PPID; sleep 1000";
  const std::vector<std::string> words = {SUBJECTS, "compare", "--run", "sleep 1000", side};
  EXPECT_EQ(run_shell(shell_command(words) + " 3>&1").status, -SIGKILL);
}

TEST_F(CompareRun, NoOutputReplacesAnotherOrAScript) {
  const std::string both = build("none", "--output-json " + path("r.json"));
  EXPECT_EQ(compare(both, both), 2);
  EXPECT_THAT(output, HasSubstr("two outputs to one file"));
  std::ofstream(path("run.sh")) << build("none");
  EXPECT_EQ(compare("sh " + path("run.sh"), build("none"), {"--output-html", path("run.sh")}), 2);
  EXPECT_EQ(text_of("run.sh"), build("none"));
  const std::string spaced = path("my run.sh");
  std::ofstream(spaced) << build("none");
  EXPECT_EQ(compare("sh  '" + spaced + "'", build("none"), {"--output-html", spaced}), 2);
  EXPECT_EQ(text_of("my run.sh"), build("none"));
}

}  // namespace
}  // namespace ridgeline::lab
