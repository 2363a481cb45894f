// The command line that benchmark programs and the `ridgeline` command share.
#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lab/commands/result_commands.h"
#include "ridgeline/lab/benchmark.h"

namespace ridgeline::lab {

struct BenchRequest;

/// What a program may add to the lab's commands.
struct Extension {
  /// Adds subcommands, and flags to ours.
  std::function<void(CLI::App&, CommandContext&)> add_commands{};
  /// The benchmark that an argument of `bench` or `fuzz` stands for. Without one, it names a suite.
  using Resolver = std::function<std::optional<Benchmark>(const std::string& argument)>;
  Resolver bench_target{};
  Resolver fuzz_target{};
  /// Further names that `fuzz_target` knows, for suggestions.
  std::function<std::vector<std::string>()> fuzz_names{};
  /// Called once the flags of `bench` are read. It may change them, and add benchmarks.
  std::function<void(BenchRequest&, std::vector<Benchmark>&)> before_bench{};
  /// What a user types before the program's name, with its space, if that is a script.
  std::string interpreter{};
  /// Whether arguments that name no command are for `bench`.
  bool bench_by_default = true;
};

/// `words` starts with the program's name. Returns the exit status.
int run_command_line(std::vector<std::string> words, const Program& program,
                     const Extension& extension, CommandContext& context);

}  // namespace ridgeline::lab
