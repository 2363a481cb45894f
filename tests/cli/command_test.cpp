// The `ridgeline` command, run as a process.

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>

#include "lab/harness/process.h"
#include "ridgeline/device.h"
#include "ridgeline/lab/results.h"

namespace ridgeline::lab {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr const char* traced = R"(graph(%a : Float(8, 40, strides=[40, 1], device=cpu),
      %b : Float(8, 40, strides=[1, 8], device=cpu)):
  %ab : Float(8, 40) = aten::mul(%a, %b)
  %aab : Float(8, 40) = aten::mul(%a, %ab)
  return (%aab)
)";

constexpr const char* symbolic = R"(graph(%a : Half(SS(-2), SS(-3)),
      %b : Half(SS(-3)),
      %SS_2 : int):
  %ab : Half(SS(-2), SS(-3)) = aten::mul(%a, %b)
  return (%ab)
)";

constexpr const char* scripted = R"(graph(%w.1 : Tensor,
      %g.1 : Tensor,
      %rate.1 : float):
  %one : int = prim::Constant[value=1]()
  %p : float = prim::Constant[value=0.25]()
  %train : bool = prim::Constant[value=1]()
  %dropped : Tensor = aten::dropout(%g.1, %p, %train)
  %step : Tensor = aten::mul(%dropped, %rate.1)
  %new : Tensor = aten::sub_(%w.1, %step, %one)
  return (%w.1)
)";

Outcome command(const Words& arguments) { return run_words(RIDGELINE, arguments); }

class Command : public InFolder {
 protected:
  std::string graph(const std::string& text) const {
    std::ofstream(path("model.ir")) << text;
    return path("model.ir");
  }

  /// Expects every row to be verified or skipped.
  std::vector<Row> bench(Words arguments) {
    arguments.insert(arguments.begin(), "bench");
    arguments.insert(arguments.end(),
                     {"--iterations", "1", "--no-roof", "--output-json", path("r.json")});
    outcome = command(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    std::vector<Row> rows = read_results(path("r.json")).rows;
    std::erase_if(rows, [](const Row& row) { return row.status == Status::skipped; });
    for (const Row& row : rows) EXPECT_EQ(row.status, Status::verified) << row.full_name();
    return rows;
  }

  Outcome outcome;
};

std::ptrdiff_t cases_listed(Words arguments) {
  arguments.insert(arguments.begin(), {"bench", "--list-tests"});
  return std::ranges::count(command(arguments).output, '\n');
}

TEST_F(Command, GivesItsVersionHelpAndOperators) {
  EXPECT_THAT(command({"--version"}).output,
              ContainsRegex("^ridgeline [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
  EXPECT_THAT(command({}).output, HasSubstr("roofline"));
  EXPECT_THAT(command({"ops"}).output, ContainsRegex("add\\(input, other.*in place: add_"));
}

TEST_F(Command, TheSuitesHaveTheirCases) {
  EXPECT_EQ(cases_listed({"dropout", "--tag-filter", "all", "--device", "cpu"}), 18);
  EXPECT_EQ(cases_listed({"dropout", "repeat", "--device", "cuda"}), 9 + 6);
  EXPECT_EQ(cases_listed({"binary", "--device", "cpu"}), 7);
  EXPECT_EQ(cases_listed({"binary", "--device", "cpu", "--tag-filter", "long"}), 64);
  EXPECT_EQ(cases_listed({"repeat", "--device", "cpu"}), 6);
  EXPECT_EQ(cases_listed({"fused"}), 4);
  EXPECT_EQ(cases_listed({"layouts"}), 250);
  EXPECT_THAT(command({"bench", "binary", "--list-tests"}).output,
              StartsWith("# add_in_one[64,1,64]_in_two[1,64,1]_cpu_dtypetorch.float32\n"
                         "# add_M1_N1_K1_cpu_dtype_onetorch.int32_dtype_twotorch.int32\n"
                         "# copy__M1_N1_K1_cpu_dtype_onetorch.int32_dtype_twotorch.int32\n"));
}

TEST_F(Command, RunsBinaryAndFused) {
  if (is_available({DeviceType::cuda})) GTEST_SKIP() << "it counts the cases that need a GPU";
  const std::vector<Row> rows = bench({"binary", "fused"});
  ASSERT_EQ(rows.size(), 7 + 4 * 4);
  EXPECT_EQ(rows[0].bytes_read, (64 * 64 + 64) * 4);
  EXPECT_EQ(rows[0].bytes_written, 64 * 64 * 64 * 4);
  EXPECT_THAT(outcome.output, HasSubstr("6 skipped: cuda is not available"));
  for (const Row& row : std::span(rows).last(4)) EXPECT_EQ(row.working_set_bytes, 3 * 2048 * 4);
}

TEST_F(Command, RunsDropoutAndRepeat) {
  const auto smoke = bench({"--test-name", "dropout_shape[1024,4096]_dtypetorch.float16_p0.5_cpu"});
  EXPECT_EQ(smoke.at(0).working_set_bytes, 2 * 1024 * 4096 * 2);
  EXPECT_EQ(bench({"repeat", "--test-name", "repeat_shape[512,512]_repeats[1,1,2,16]_cpu"}).size(),
            1);
  EXPECT_THAT(outcome.output, HasSubstr("total of 1: 34.6 MB in"));
}

TEST_F(Command, RunsLayouts) {
  EXPECT_EQ(bench({"layouts"}).size(), 250);
  EXPECT_THAT(outcome.output,
              ContainsRegex("\nbest\n([^\n]*\n){16}worst\n([^\n]*\n){16}250 cases"));
  EXPECT_THAT(outcome.output, HasSubstr("16.2 attempts for each valid case"));
}

TEST_F(Command, BenchesAGraphAtItsDeclaredShapes) {
  const std::vector<Row> rows = bench({graph(traced)});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].name, "model_afloat32[8,40]_bfloat32[8,40]:[1,8]");
  EXPECT_EQ(rows[0].implementation, "eager");
  EXPECT_EQ(rows[1].implementation, "fused");
}

TEST_F(Command, OneInputGivesTheOthersTheirSizes) {
  EXPECT_EQ(bench({graph(symbolic), "--input", "a=[3,70]"}).at(0).name,
            "model_afloat16[3,70]_bfloat16[70]");
  EXPECT_EQ(bench({graph(traced), "--dynamic", "--input", "a=[5, 9]:[1, 5]"}).at(0).name,
            "model_afloat32[5,9]:[1,5]_bfloat32[5,9]");
}

TEST_F(Command, BenchesAGraphWithNumbersDropoutAndAWrittenInput) {
  const auto rows = bench({"--input", "w=float32[100]", graph(scripted), "--input",
                           "%g.1=bfloat16[100]", "--input=rate=1"});
  EXPECT_EQ(rows.at(1).name, "model_wfloat32[100]_gbfloat16[100]_rate1.0");
  EXPECT_EQ(rows.at(1).bytes_read, 600);
  EXPECT_EQ(rows.at(1).bytes_written, 400);
}

TEST_F(Command, ReadsAGraphFileByItsContentsAndTakesItsExamples) {
  const std::string file = graph(R"(ridgeline graph 1
%0 = input x: float16[*, *], like [8, 40]
%1 = input rate: a float, like 0.5
%2 = mul(%0, %1)
return %2
end)");
  const std::vector<Row> rows = bench({file});
  EXPECT_EQ(rows.at(1).suite, "model.rlg");
  EXPECT_EQ(rows.at(1).bytes_read, 640);
  EXPECT_EQ(bench({file, "--input", "x=[3,5]"}).at(1).bytes_read, 30);
  EXPECT_THAT(command({"explain", file, "--dynamic"}).output, HasSubstr("and not by --dynamic"));
  std::ofstream(path("empty.rlg")).close();
  EXPECT_THAT(command({"explain", path("empty.rlg")}).output,
              HasSubstr("empty.rlg:1:1: this is not a graph file"));
}

TEST_F(Command, Explains) {
  const Outcome plan = command({"explain", graph(traced)});
  EXPECT_EQ(plan.status, 0);
  EXPECT_THAT(plan.output, HasSubstr("mul"));
  EXPECT_GT(command({"explain", graph(traced), "--assembly"}).output.size(),
            plan.output.size() + 200);
  EXPECT_THAT(command({"explain", graph(traced), "--ir"}).output,
              ContainsRegex("== graph ==.*== after fusion ==.*== launches ==.*define void"));
}

TEST_F(Command, ExplainsForAGpuThatIsAbsent) {
  const std::string file = graph(R"(graph(%x : Float(64, 4096)):
  %none : NoneType = prim::Constant()
  %last : int = prim::Constant[value=-1]()
  %width : int = aten::size(%x, %last)
  %where : Device = prim::device(%x)
  %steps : Tensor = aten::arange(%width, %none, %none, %where, %none)
  %scaled : Tensor = aten::mul(%x, %steps)
  %y : Tensor = aten::softmax(%scaled, %last, %none)
  return (%y))");
  const Outcome plan = command({"explain", file, "--target", "sm_90", "--assembly"});
  EXPECT_EQ(plan.status, 0);
  EXPECT_THAT(plan.output,
              ContainsRegex("for cuda:0.*are one CUDA kernel.*\\.entry ridgeline_kernel"));
}

TEST_F(Command, FuzzesThePointwiseFormOfAnOperatorThatHasOthers) {
  const Outcome outcome = command({"fuzz", "max", "--cases", "20"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, testing::Not(HasSubstr("refused")));
}

TEST_F(Command, FuzzesOperatorsGraphsAndSuites) {
  for (const std::string& target :
       Words{"add", "div_", graph(symbolic), "repeat", "dropout", "binary", "fused"}) {
    const Outcome hunt = command({"fuzz", target, "--cases", "12", "--max-elements", "2000"});
    EXPECT_EQ(hunt.status, 0) << hunt.output;
    EXPECT_THAT(hunt.output, HasSubstr("12 cases of seed 0: 0 found"));
  }
}

TEST_F(Command, NoOutputReplacesTheGraph) {
  const std::string file = graph(traced);
  std::filesystem::create_symlink(file, path("soft"));
  std::filesystem::create_hard_link(file, path("hard"));
  for (const std::string name : {"model.ir", "./model.ir", "soft", "hard"}) {
    const Outcome refused = command({"bench", "fused", file, "--output-csv", path(name)});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.output, StartsWith("ridgeline: " + path(name) + ": the output would"));
    EXPECT_EQ(run_words("cat", {file}).output, traced);
  }
}

TEST_F(Command, MistakesAreNamed) {
  const auto expect_refused = [](const Words& arguments, const std::string& message) {
    const Outcome refused = command(arguments);
    EXPECT_EQ(refused.status, 2) << message;
    EXPECT_THAT(refused.output, HasSubstr(message));
  };
  expect_refused({"bnech"}, R"(no command is named "bnech"; the nearest is "bench")");
  expect_refused({"bench", "dropuot"}, R"(the nearest is "dropout")");
  expect_refused({"fuzz", "mull"}, R"(the nearest is "mul")");
  expect_refused({"bench", "fused", "--dynamic"}, "--dynamic needs a graph's file");
  expect_refused({"bench", path("absent.ir")}, "absent.ir: cannot read: No such file");
  expect_refused({"explain", graph(traced), "--target", "sm_75"}, "a GPU from sm_80 on");
  expect_refused({"explain", path("")}, "cannot read: Is a directory");
  expect_refused({"explain", graph("graph(%a : Tensor):\n  oops\n")}, "model.ir:2:");
  expect_refused({"bench", graph(scripted), "--input", "w=[4]"},
                 "add, for example, --input 'g=float32[256,256]' --input rate=0.5");
  expect_refused({"bench", graph(scripted), "--input", "rat=1"}, R"(the nearest is "rate")");
  expect_refused({"bench", graph(traced), "--input", "a=[5,9]"}, "%a");
  for (const std::string bad :
       {"a", "a=[1,", "a=float99[1]", "a=[-1]", "a=[2]:[1,1]", "a=[x]", "a=fast"}) {
    expect_refused({"bench", graph(traced), "--input", bad}, "--input " + bad + ": ");
  }
}

}  // namespace
}  // namespace ridgeline::lab
