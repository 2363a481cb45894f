// The command line of a user's benchmark program, run as a process.

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "lab/harness/process.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::UnorderedElementsAre;

Outcome subjects(const std::vector<std::string>& arguments) {
  return run_words(SUBJECTS, arguments);
}

class Bench : public InFolder {
 protected:
  /// Runs the subjects and reads what they wrote.
  Results run(std::vector<std::string> arguments, const std::string& file = "results.json") {
    arguments.insert(arguments.end(),
                     {"--no-roof", "--min-time-per-test", "0.001", "--output-json", path(file)});
    outcome = subjects(arguments);
    return read_results(path(file));
  }

  Outcome outcome;
};

/// Each row's message, or its status if it has none.
std::map<std::string, std::string> fates(const Results& results) {
  std::map<std::string, std::string> all;
  for (const Row& row : results.rows) {
    all[row.name + "/" + row.implementation] = row.message.empty() ? name(row.status) : row.message;
    EXPECT_EQ(row.times.empty(), !row.message.empty()) << row.full_name();
  }
  return all;
}

TEST_F(Bench, TimesCasesAndSkipsAbsentDevices) {
  const Results results = run({"copy"});
  EXPECT_EQ(outcome.status, 0);
  ASSERT_EQ(results.rows.size(), 6);
  EXPECT_EQ(results.rows[0].suite, "copy");
  EXPECT_THAT(results.rows[0].median_seconds(), DoubleNear(2e-6, 1e-12));
  EXPECT_EQ(results.rows[1].status, Status::skipped);
  EXPECT_THAT(outcome.output, testing::ContainsRegex("copy_N8_cpu +right +2.00 us +0% .* ok"));
  EXPECT_THAT(outcome.output, HasSubstr("3 skipped: cuda:7 is not available"));
}

TEST_F(Bench, NoFaultLosesAnotherResult) {
  const auto all = fates(run({"bench", "faults"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(all.at("crashes/faulty"), "crashed: Segmentation fault");
  EXPECT_EQ(all.at("crashes_late/faulty"), "crashed: Segmentation fault");
  EXPECT_EQ(all.at("throws/faulty"), "bad luck");
  EXPECT_EQ(all.at("exits/faulty"), "exited with status 0");
  EXPECT_THAT(all.at("wrong/faulty"), HasSubstr("first at [7]"));
  EXPECT_THAT(all.at("mutates/faulty"), HasSubstr("it changed its input x"));
  EXPECT_EQ(all.at("set_up_crashes/"), "crashed: Segmentation fault, outside any implementation");
  EXPECT_EQ(all.at("set_up_throws/"), "set-up failed: no data");
  EXPECT_EQ(all.at("sound/faulty"), "verified");
  for (const std::string op : {"crashes", "crashes_late", "throws", "exits", "wrong", "mutates"}) {
    EXPECT_EQ(all.at(op + "/right"), "verified") << op;
  }
  EXPECT_THAT(outcome.output, HasSubstr("FAILED: bad luck"));
}

TEST_F(Bench, AHangTimesOut) {
  EXPECT_THAT(fates(run({"hangs", "--timeout", "2"})),
              UnorderedElementsAre(Pair("hangs/right", "verified"),
                                   Pair("hangs/faulty", "timed out after 2 s")));
}

TEST_F(Bench, CtrlCKeepsWhatIsFinished) {
  const Results results = run({"interrupted"});
  EXPECT_EQ(outcome.status, 130);
  EXPECT_TRUE(results.interrupted);
  EXPECT_THAT(fates(results), ElementsAre(Pair("interrupted_N1/right", "verified"),
                                          Pair("interrupted_N2/right", "verified")));
}

TEST_F(Bench, CtrlCShowsTheCasesOfAnUnfinishedPass) {
  EXPECT_EQ(run({"interrupted", "--num-runs", "2"}).rows.at(1).times.size(), 10);
  EXPECT_THAT(outcome.output, HasSubstr("\n2 verified\n"));
}

TEST_F(Bench, AClosedPipeKeepsWhatIsFinished) {
  const std::string bench =
      shell_command(std::vector<std::string>{SUBJECTS, "copy", "--output-json", path("r.json")});
  run_words("sh", {"-c", bench + " --no-roof | true"});
  EXPECT_EQ(read_results(path("r.json")).rows.at(0).status, Status::verified);
}

TEST_F(Bench, TakesOperatorBenchmarksFlags) {
  const Results results =
      run({"--test_name", "copy_N9_cpu", "--iterations=7", "--warmup_iterations", "3", "--num-runs",
           "4", "--omp_num_threads", "3", "--mkl-num-threads", "3", "--forward_only",
           "--output-csv", path("r.csv")});
  ASSERT_EQ(results.rows.size(), 1);
  EXPECT_EQ(results.rows[0].iterations, 7);
  EXPECT_EQ(results.rows[0].threads, 3);
  EXPECT_EQ(results.rows[0].times.size(), 20);
  EXPECT_THAT(run_words("cat", {path("r.csv")}).output, HasSubstr("copy_N9_cpu"));
}

TEST_F(Bench, SweepsThreadsAndCacheStates) {
  std::vector<std::string> names;
  for (const Row& row :
       run({"--test-name", "copy_N8_cpu", "--threads", "1,2", "--cache", "both", "--in-process"})
           .rows) {
    names.push_back(row.full_name());
  }
  EXPECT_THAT(names,
              ElementsAre("copy_N8_cpu/right", "copy_N8_cpu/right/cold",
                          "copy_N8_cpu/right/threads:2", "copy_N8_cpu/right/cold/threads:2"));
}

TEST_F(Bench, ShardsMergeIntoTheWholeSweep) {
  for (const std::string shard : {"1", "2", "3", "4"})
    run({"copy", "--shard", shard + "/4"}, shard);
  ASSERT_EQ(subjects({"merge", path("3"), path("1"), path("4"), path("2"), "--output", path("all")})
                .status,
            0);
  EXPECT_EQ(read_results(path("all")).rows, run({"copy"}).rows);
}

TEST_F(Bench, ShardsOfOtherSweepsDoNotMerge) {
  run({"copy", "--shard", "1/2"}, "1");
  for (const std::string other : {"--set=N=5,6,7", "--cache=cold", "--filter=cpu"}) {
    run({"copy", "--shard", "2/2", other}, "2");
    EXPECT_THAT(subjects({"merge", path("1"), path("2"), "-o", path("all")}).output,
                HasSubstr("are not shards of one sweep"))
        << other;
  }
}

TEST_F(Bench, ChoosesByPatternImplementationAndAxis) {
  EXPECT_THAT(fates(run({"tail", "-k", "[8,8]*int16", "--implementations", "right"})),
              ElementsAre(Pair("tail_shape[8,8]_dtypetorch.int16/right", "verified")));
  EXPECT_EQ(
      subjects({"tail", "--list-tests", "--set", "shape=[2, 3],[4]", "--set", "dtype=int8"}).output,
      "# tail_shape[2,3]_dtypetorch.int8\n# tail_shape[4]_dtypetorch.int8\n");
  const Results before = run({"copy"});
  EXPECT_EQ(run({"copy", "--implementations", "rigth"}), before);
  EXPECT_THAT(outcome.output, HasSubstr(R"(no selected case has an implementation named "rigth")"));
}

TEST_F(Bench, NotesTheCommitOfItsProgram) {
  const std::string git = "git -c user.name=a -c user.email=a@example.com -C " + path("");
  if (run_shell(git + " init -q").status != 0) GTEST_SKIP() << "install git";
  std::ofstream(path("program")) << 1;
  run_shell(git + " add program");
  run_shell(git + " commit -qm first --no-gpg-sign");
  const std::string hash = text_after(run_shell(git + " rev-parse HEAD").output, "");
  EXPECT_THAT(start_results(path("program")).notes, testing::Contains(Pair("Commit", hash)));
  std::ofstream(path("program")) << 22;
  EXPECT_THAT(start_results(path("program")).notes,
              testing::Contains(Pair("Commit", hash + " with changes")));
}

TEST_F(Bench, ListsWithoutRunningAnything) {
  EXPECT_EQ(subjects({"--list-tests", "--operators", "set_up_crashes,hangs"}).output,
            "# set_up_crashes\n# hangs\n");
  EXPECT_EQ(subjects({"--list_ops", "--operator-range", "h-i"}).output, "# hangs\n# interrupted\n");
}

TEST_F(Bench, BadInputStopsItBeforeAnyCaseRuns) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
      {{"copy", "--tag-fliter", "long"},
       R"(unknown flag --tag-fliter; the nearest is "--tag-filter")"},
      {{"fuzz", "copy", "--sed=3"}, R"(the nearest is "--seed")"},
      {{"cpoy"}, R"(the nearest is "copy")"},
      {{"copy", "--min-time-per-test", "nan"}, "at least 0"},
      {{"crashes"}, "is an operator, not a suite; use --operators crashes"},
      {{"copy", "--num-runs", "5000000000"}, "5000000000 is too large"},
      {{"copy", "--output-json", path("r"), "--output-csv", path("./r")},
       "two formats to one file"},
      {{"copy", "--iterations", "0"}, "at least 1"},
      {{"copy", "--cache", "tepid"}, "tepid"},
      {{"copy", "--filter", "N77"}, R"(no selected case has "N77" in its name)"},
      {{"copy", "--set", "n=1"}, R"(no selected benchmark has that axis; the nearest is "N")"},
      {{"copy", "--set", "N=1.5"}, R"("1.5" is not a value like 10)"},
      {{"copy", "--set", "N"}, "needs a name and values"},
      {{"copy", "--shard", "3/2"}, "i from 1 to n"},
      {{"copy", "--output-json", path("absent/r.json")}, "absent/r.json: cannot write"},
      {{"fuzz", "faults", "--find", "slow"}, "does not allow strides"},
      {{"fuzz", "set_up_throws"}, "no case could run; the first, set_up_throws: no data"},
      {{"fuzz", "tail", "--replay", "tail", "shape=3"},
       "one is \"tail shape=8 dtype=torch.float32\""},
      {{"fuzz", "fragile", "--replay", "fragile", "M=2", "N=2", "x.order=0,0"}, "no layout"},
  };
  for (const auto& [arguments, message] : mistakes) {
    const Outcome refused = subjects(arguments);
    EXPECT_EQ(refused.status, 2) << message;
    EXPECT_THAT(refused.output, HasSubstr(message));
    EXPECT_THAT(refused.output, Not(HasSubstr("==")));
  }
}

TEST_F(Bench, RooflineWritesItsCurves) {
  outcome =
      subjects({"roofline", "--threads", "1", "--max-size", "32KiB", "--output-json", path("r")});
  EXPECT_THAT(outcome.output,
              testing::ContainsRegex("read +write +copy +add\n +16.0 KiB.*\n +32.0 KiB"));
  EXPECT_EQ(read_results(path("r")).roofline.size(), 8);
}

TEST(Example, RunsAndIsRight) {
  const Outcome outcome =
      run_words(OWN_KERNEL, {"--test-name", "saxpy_N1024", "--iterations", "5"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, HasSubstr("2 verified"));
}

/// Expects one finding, shrunk to these words, and a command that shows it again.
void expect_finding(const std::vector<std::string>& arguments, const std::string& headline,
                    const std::string& shrunk) {
  const Outcome hunt = subjects(arguments);
  SCOPED_TRACE(hunt.output);
  EXPECT_EQ(hunt.status, 1);
  EXPECT_THAT(hunt.output, HasSubstr(headline));
  EXPECT_THAT(hunt.output, HasSubstr(": 1 found"));
  EXPECT_EQ(text_after(hunt.output, "shrunk: "), shrunk);

  const Outcome replay = run_shell(text_after(hunt.output, "replay: "));
  EXPECT_EQ(replay.status, 1);
  EXPECT_THAT(replay.output, HasSubstr(headline + ": " + text_after(hunt.output, "fault:  ")));
  EXPECT_THAT(replay.output, HasSubstr("/right passes"));
}

TEST(Fuzz, FindsAndShrinksATailBug) {
  for (const std::string seed : {"0", "1", "2"}) {
    expect_finding({"fuzz", "tail", "--seed", seed, "--max-elements", "5000"},
                   "tail/vectorised is wrong", "tail shape=21 dtype=torch.int16");
  }
}

TEST(Fuzz, FindsAndShrinksASlowLayout) {
  expect_finding({"fuzz", "untiled", "--find", "slow", "--cases", "15", "--max-elements", "1000"},
                 "untiled/subject is slow", "untiled M=24 N=1 x.order=1,0");
}

TEST(Fuzz, FindsAndShrinksACrash) {
  expect_finding({"fuzz", "fragile", "--max-elements", "1000"}, "fragile/subject is wrong",
                 "fragile M=1 N=1 y.steps=1,-1");
}

TEST(Fuzz, FindsNothingInASoundKernel) {
  const Outcome hunt = subjects({"fuzz", "copy", "--cases", "40", "--max-elements", "1000"});
  EXPECT_EQ(hunt.status, 0);
  EXPECT_THAT(hunt.output, HasSubstr("40 cases of seed 0: 0 found"));
  EXPECT_EQ(subjects({"fuzz", "fragile", "--find", "slow", "--replay", "fragile", "M=30", "N=30",
                      "x.order=1,0"})
                .status,
            0);
}

}  // namespace
}  // namespace ridgeline::lab
