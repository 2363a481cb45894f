#include "lab/commands/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <iostream>

#include "core/fail.h"
#include "core/nearest.h"
#include "lab/cases/contents.h"
#include "lab/commands/bench.h"
#include "lab/commands/flags.h"
#include "lab/commands/fuzz.h"
#include "lab/shell.h"

namespace ridgeline::lab {
namespace {

/// operator_benchmark's flags take dashes or underscores.
std::string with_dashes(std::string word) {
  if (!word.starts_with("--")) return word;
  std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  return word;
}

void add_threads_flag(CLI::App& command, const std::string& names, std::vector<int>& counts) {
  command.add_option(names, counts, "Thread counts, with commas between")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 1024).description(""));
}

void add_isolation_flags(CLI::App& command, Isolation& isolation) {
  command.add_flag("--in-process", isolation.in_process,
                   "Run cases in this process, as for a debugger; a crash then ends the run");
  command.add_option("--timeout", isolation.timeout, "Seconds after which a case fails")
      ->check(at_least(0.001))
      ->capture_default_str();
}

void add_selection_flags(CLI::App& bench, BenchRequest& request) {
  Filter& filter = request.filter;
  const auto add = [&](const std::string& flag, auto& value, const std::string& help) {
    return bench.add_option(flag, value, help)->allow_extra_args(false)->group("Selection");
  };
  add("--tag-filter", filter.tag, "A tag, or all")->capture_default_str();
  add("--operators", filter.operators, "Names, with commas between")->delimiter(',');
  add("--operator-range", filter.operator_ranges, "First letters, as in b,c-d")->delimiter(',');
  add("--test-name", filter.test_name, "One case, whatever its tag");
  add("-k,--filter", filter.patterns, "Cases with this in their names; * is any text");
  add("--implementations", request.sweep.implementations, "Names, with commas between")
      ->delimiter(',');
  add("--set", request.axes, "Other values for an axis, as in N=1024,4096");
  add("--device", filter.device, "That device's cases, and those with no device");
  bench
      .add_option_function<std::string>(
          "--shard", [&](const std::string& text) { filter.shard = parse_shard(text); },
          "i/n: every nth case, starting with the ith")
      ->group("Selection");
  bench.add_flag("--forward-only", filter.forward_only, "Leave out backward cases")
      ->group("Selection");
  bench.add_flag("--list-ops", request.list_operators, "Only list the operators")
      ->group("Selection");
  bench.add_flag("--list-tests", request.list_cases, "Only list the cases")->group("Selection");
}

void add_timing_flags(CLI::App& bench, SweepOptions& sweep) {
  RoundOptions& timing = sweep.measure.timing;
  const auto add = [&]<class Number>(const std::string& flag, Number& value, double least,
                                     const std::string& help) {
    return bench.add_option(flag, value, help)->check(at_least<Number>(least))->group("Timing");
  };
  add("--min-time-per-test", timing.min_run_time, 0,
      fmt::format("Seconds for each implementation ({}, or {} in a random sample)",
                  timing.min_run_time, sweep.fuzzed_run_time));
  add("--iterations", timing.iterations, 1, "Calls in each round, in place of a time");
  add("--warmup-iterations", timing.warmup_iterations, 0, "Extra calls before the first round");
  add("--num-runs", sweep.runs, 1,
      "Passes over the cases, each in a new process, to share the rounds");
  const auto set_caches = [&](const std::string& which) {
    sweep.caches.clear();
    if (which != "cold") sweep.caches.push_back(CacheState::warm);
    if (which != "warm") sweep.caches.push_back(CacheState::cold);
  };
  bench.add_option_function<std::string>("--cache", set_caches, "Cold rotates through copies")
      ->check(CLI::IsMember({"warm", "cold", "both"}))
      ->default_str("warm")
      ->group("Timing");
  bench.add_flag_callback(
           "--no-roof", [&] { sweep.measure.roof = false; }, "Do not measure roofs")
      ->group("Timing");
  add_threads_flag(bench, "--threads,--omp-num-threads,--mkl-num-threads", sweep.thread_counts);
  bench.get_option("--threads")->group("Timing");
}

/// Holds what the flags are read into.
class Commands {
 public:
  Commands(CLI::App& app, const Program& program, const Extension& extension,
           CommandContext& context, std::span<const std::string> words)
      : program_(program), extension_(extension), context_(context) {
    bench_.program = words[0];
    bench_.command_line = shell_command(words);
    fuzz_.command_line = extension.interpreter + bench_.command_line;
    // The program is an input too. For a script, that is both the script and its interpreter.
    bench_.inputs = roofline_.inputs = {words[0], "/proc/self/exe"};
    bench_.sweep.measure.clock = fuzz_.hunt.clock = program.clock;
    add_bench(app);
    add_fuzz(app);
    add_roofline(app);
  }

 private:
  void add_bench(CLI::App& app) {
    CLI::App& bench = *app.add_subcommand("bench", "Check and time benchmarks beside their roofs");
    bench.add_option("suites", bench_.filter.suites, "The suites to run; by default, all");
    add_selection_flags(bench, bench_);
    add_timing_flags(bench, bench_.sweep);
    add_output_flags(bench, bench_.outputs);
    add_isolation_flags(bench, bench_.sweep.isolation);
    bench.callback([this, &bench] {
      if (bench.count("--min-time-per-test") > 0) {
        bench_.sweep.fuzzed_run_time = bench_.sweep.measure.timing.min_run_time;
      }
      // operator_benchmark's scripts give the same count for OpenMP and MKL.
      std::vector<int>& counts = bench_.sweep.thread_counts;
      std::ranges::sort(counts);
      counts.erase(std::unique(counts.begin(), counts.end()), counts.end());

      std::vector<Benchmark> benchmarks = program_.benchmarks;
      for (std::string& suite : bench_.filter.suites) {
        auto made = extension_.bench_target ? extension_.bench_target(suite) : std::nullopt;
        if (!made) continue;
        bench_.inputs.push_back(suite);
        suite = suite_of(benchmarks.emplace_back(std::move(*made)));
      }
      if (extension_.before_bench) extension_.before_bench(bench_, benchmarks);
      context_.exit_status = run_bench(std::move(benchmarks), bench_, context_);
    });
  }

  void add_fuzz(CLI::App& app) {
    CLI::App& fuzz = *app.add_subcommand("fuzz", "Hunt for wrong or slow layouts, and shrink them");
    HuntOptions& hunt = fuzz_.hunt;
    fuzz.add_option("target", fuzz_target_, "A suite or an operator")->required();
    const auto set_aim = [&](const std::string& aim) {
      hunt.aim = aim == "slow" ? Aim::slow : Aim::wrong;
    };
    fuzz.add_option_function<std::string>("--find", set_aim, "What to hunt for")
        ->check(CLI::IsMember({"wrong", "slow"}))
        ->default_str("wrong");
    fuzz.option_defaults()->always_capture_default();
    fuzz.add_option("--cases", fuzz_.cases, "How many to try")->check(at_least(1));
    fuzz.add_option("--seed", fuzz_.seed, "Decides the cases");
    fuzz.add_option("--max-elements", fuzz_.max_elements, "Bounds the product of a case's sizes")
        ->check(at_least<std::int64_t>(1));
    fuzz.add_option("--slowdown", hunt.slowdown,
                    "A layout is slow at this many times the declared one's time")
        ->check(at_least(1.0));
    fuzz.option_defaults()->always_capture_default(false);
    fuzz.add_option("--threads", hunt.threads, "The thread count")
        ->check(CLI::Range(1, 1024).description(""));
    fuzz.add_option("--replay", fuzz_.replay, "Run the one case that these words describe");
    add_isolation_flags(fuzz, fuzz_.isolation);
    fuzz.callback([this] {
      auto made = extension_.fuzz_target ? extension_.fuzz_target(fuzz_target_) : std::nullopt;
      const auto other_names =
          extension_.fuzz_names ? extension_.fuzz_names() : std::vector<std::string>();
      const std::vector<Benchmark> targets =
          made ? std::vector{*made} : find_targets(program_.benchmarks, fuzz_target_, other_names);
      context_.exit_status = run_fuzz(targets, fuzz_, context_.out);
    });
  }

  void add_roofline(CLI::App& app) {
    CLI::App& roofline = *app.add_subcommand("roofline", "Measure this machine's memory bandwidth");
    add_threads_flag(roofline, "--threads", roofline_.thread_counts);
    roofline
        .add_option("--max-size", roofline_.max_bytes, "The largest working set, such as 64MiB")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
        ->type_name("SIZE");
    add_output_flags(roofline, roofline_.outputs);
    roofline.callback([this] { run_roofline(roofline_, context_); });
  }

  const Program& program_;
  const Extension& extension_;
  CommandContext& context_;
  BenchRequest bench_;
  std::string fuzz_target_;
  FuzzRequest fuzz_;
  RooflineRequest roofline_;
};

std::vector<std::string> command_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

/// For the first word that the parser had no use for.
std::string unknown_word_message(const CLI::App& app) {
  const std::string word = app.remaining(/*recurse=*/true).front();
  if (app.get_subcommands().empty()) {
    return fmt::format("no command is named \"{}\"; {}", word,
                       core::suggest(word, command_names(app)));
  }
  if (!word.starts_with("-")) return fmt::format("\"{}\" is one argument too many", word);
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_subcommands()[0]->get_options()) {
    for (const std::string& flag : option->get_lnames()) flags.push_back("--" + flag);
  }
  const std::string flag = word.substr(0, word.find('='));
  return fmt::format("unknown flag {}; {}", flag, core::suggest(flag, flags));
}

void parse_and_run(CLI::App& app, std::vector<std::string> arguments, bool bench_by_default) {
  const std::string first = arguments.empty() ? "" : arguments[0];
  const bool names_command = std::ranges::count(command_names(app), first) > 0;
  if (bench_by_default && !names_command && first != "--help" && first != "-h") {
    arguments.insert(arguments.begin(), "bench");
  }
  std::ranges::transform(arguments, arguments.begin(), with_dashes);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    // A mistyped flag explains any other complaint, such as that about its value.
    if (error.get_exit_code() == 0 || app.remaining(/*recurse=*/true).empty()) throw;
    throw ValueError(unknown_word_message(app));
  }
  if (app.get_subcommands().empty()) throw CLI::CallForHelp();
}

}  // namespace

int run_command_line(std::vector<std::string> words, const Program& program,
                     const Extension& extension, CommandContext& context) {
  const std::string name = std::filesystem::path(words.at(0)).filename();
  CLI::App app("Benchmarks that are checked, then timed beside this machine's memory bandwidth",
               name);
  app.require_subcommand(0, 1);
  Commands commands(app, program, extension, context, words);
  if (extension.add_commands) extension.add_commands(app, context);
  add_compare_command(app, context);
  add_merge_command(app, context);
  add_report_command(app, context);

  words.erase(words.begin());
  try {
    parse_and_run(app, std::move(words), extension.bench_by_default);
    return context.exit_status;
  } catch (const CLI::Success& request) {
    return app.exit(request, context.out, context.err);
  } catch (const std::exception& error) {
    context.err << name << ": " << error.what() << "\n";
    return 2;
  }
}

int run_program(int argc, const char* const* argv, const Program& program) {
  CommandContext context{std::cout, std::cerr};
  return run_command_line({argv, argv + argc}, program, {}, context);
}

}  // namespace ridgeline::lab
