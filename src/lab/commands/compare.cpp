// The `compare` command, for two files or two commands.

#include <fmt/ranges.h>

#include <array>
#include <boost/tokenizer.hpp>
#include <memory>
#include <ostream>

#include "core/fail.h"
#include "lab/commands/flags.h"
#include "lab/commands/result_commands.h"
#include "lab/compare/formats.h"
#include "lab/compare/paired_run.h"
#include "lab/results/files.h"
#include "lab/results/text.h"
#include "lab/running/interrupt.h"
#include "lab/running/progress.h"

namespace ridgeline::lab {
namespace {

struct CompareRequest {
  std::array<std::string, 2> sides;  ///< the old and the new
  bool runs = false;
  ComparisonOptions options;
  PairedOptions paired;
  OutputPaths outputs;
  bool all = false;
  bool fail_on_missing = false;
};

double fraction_from_percent(const char* flag, double percent) {
  if (!(percent >= 0 && percent <= 1000)) {
    fail<ValueError>("{} takes a percentage from 0 to 1000, not {}", flag, percent);
  }
  return percent / 100;
}

void print(const Comparison& comparison, const CompareRequest& request, CommandContext& context) {
  context.warn(comparison.warnings);
  context.out << comparison_text(comparison, request.all) << std::flush;
}

/// Does all the steps that it can, and then throws for those that failed.
void try_all(std::span<const std::function<void()>> steps) {
  std::vector<std::string> failures;
  for (const auto& step : steps) {
    try {
      step();
    } catch (const std::exception& error) {
      failures.emplace_back(error.what());
    }
  }
  if (!failures.empty()) fail<RuntimeError>("{}", fmt::join(failures, "; "));
}

/// `writes` are those of any other files.
void conclude(const Comparison& comparison, const CompareRequest& request, CommandContext& context,
              std::vector<std::function<void()>> writes = {}) {
  for (const auto& output : request.outputs) {
    if (output.second.empty()) continue;
    writes.emplace_back([&] {
      write_file(output.second, [&](const Sink& sink) { sink(render(comparison, output.first)); });
    });
  }
  try_all(writes);
  if (comparison.regressed() ||
      (request.fail_on_missing && comparison.count(Verdict::missing) > 0)) {
    context.exit_status = 1;
  } else if (const auto reason = comparison.lack_of_verdict()) {
    // A gate that could not have failed must not pass.
    fail<ValueError>("{} and {}: no verdict, since {}", printable(request.sides[0]),
                     printable(request.sides[1]), *reason);
  }
}

void compare_files(const CompareRequest& request, CommandContext& context) {
  check_writable(request.outputs, request.sides);
  const Results old_run = read_results(request.sides[0]);
  const Results new_run = read_results(request.sides[1]);
  const Comparison comparison = compare_runs(old_run, new_run, request.options);
  print(comparison, request, context);
  conclude(comparison, request, context);
}

void check_outputs(const CompareRequest& request, const PairedRun& run) {
  const auto& [old_side, new_side] = run.sides();
  std::vector<std::string> programs = {"/proc/self/exe"};
  for (const Side& side : run.sides())
    std::ranges::copy(side.inputs(), std::back_inserter(programs));
  for (const Side& side : run.sides()) check_writable(side.outputs(), programs);
  check_distinct(std::array{request.outputs, old_side.outputs(), new_side.outputs()});
  // Any other word of a command may name a file that it needs, such as a script that wraps it.
  using Separator = boost::escaped_list_separator<char>;
  const Separator at_spaces(/*e=*/"", /*c=*/" \t\n", /*q=*/"\"'");
  for (const std::string& command : request.sides) {
    for (const std::string& word : boost::tokenizer<Separator>(command, at_spaces)) {
      if (!word.empty()) programs.push_back(word);
    }
  }
  check_writable(request.outputs, programs);
}

void compare_commands(const CompareRequest& request, CommandContext& context) {
  check_writable(request.outputs);
  const InterruptScope interruptible;
  std::optional<PairedRun> run;
  std::vector<Outputs> outputs;
  Progress progress;
  std::exception_ptr failure;
  try {
    run.emplace(request.sides, request.options, request.paired);
    check_outputs(request, *run);
    for (const Side& side : run->sides()) outputs.emplace_back(side.outputs());
    run->run([&](int pair, int step, int steps, const std::string& name) {
      progress.show(step, steps, fmt::format("pair {}: {}", pair, name));
    });
  } catch (const Interrupted&) {
    context.exit_status = 128 + interrupting_signal();
  } catch (const std::exception&) {
    if (outputs.size() < 2) throw;
    failure = std::current_exception();
  }
  progress.clear();
  if (context.exit_status != 0) context.err << "Interrupted.\n";
  if (!run) return;

  const bool is_cut_short = context.exit_status != 0 || failure;
  std::array runs = {run->sides()[0].results(), run->sides()[1].results()};
  const Comparison comparison = run->comparison(runs[0], runs[1]);
  print(comparison, request, context);
  std::vector<std::function<void()>> writes;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].interrupted = is_cut_short || comparison.unmeasured > 0;
    writes.emplace_back([&, i] { outputs[i].finish(runs[i]); });
  }
  if (!is_cut_short) return conclude(comparison, request, context, writes);
  if (failure) writes.emplace_back([&] { std::rethrow_exception(failure); });
  try_all(writes);
}

}  // namespace

void add_compare_command(CLI::App& app, CommandContext& context) {
  const auto request = std::make_shared<CompareRequest>();
  ComparisonOptions& options = request->options;
  CLI::App& command = *app.add_subcommand(
      "compare", "Say which cases got slower or faster; exit 1 on a regression");
  command
      .add_option("old", request->sides[0], "Our JSON, Google Benchmark's, or with --run a command")
      ->required();
  command.add_option("new", request->sides[1], "The same for the code to judge")->required();
  CLI::Option* const run = command.add_flag(
      "--run", request->runs, "Start two lab programs, and time each case in turns between them");
  command
      .add_option("--time-limit", request->paired.time_limit,
                  "Seconds for --run (default: 60, or ten pairs of processes if that is longer)")
      ->check(at_least(0.0))
      ->needs(run);
  command
      .add_option("--timeout", request->paired.timeout, "Seconds after which --run fails a case")
      ->check(at_least(0.001))
      ->capture_default_str()
      ->needs(run);
  command.add_option_function<double>(
      "--threshold",
      [&options](double value) { options.threshold = fraction_from_percent("--threshold", value); },
      "The least change that counts, in percent (default 2)");
  command.add_option("--alpha", options.alpha, "The chance of any false alarm (default 0.05)");
  command
      .add_option_function<double>(
          "--drift",
          [&options](double value) { options.drift = fraction_from_percent("--drift", value); },
          "The standard deviation between files of the same code, in percent (default: estimated)")
      ->excludes(run);
  command.add_flag("--all", request->all, "List unchanged cases too");
  command.add_flag("--fail-on-missing", request->fail_on_missing,
                   "Exit 1 if the new run lacks a case");
  add_output_flags(command, request->outputs);
  command.callback([request, &context] {
    if (!(request->options.alpha >= 1e-9 && request->options.alpha <= 0.5)) {
      fail<ValueError>("--alpha takes a probability from 1e-9 to 0.5, not {}",
                       request->options.alpha);
    }
    (request->runs ? compare_commands : compare_files)(*request, context);
  });
}

}  // namespace ridgeline::lab
