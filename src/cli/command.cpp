#include "cli/command.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <ostream>
#include <utility>

#include "cli/graph_file.h"
#include "cli/targets.h"
#include "core/parse.h"
#include "lab/commands/command_line.h"
#include "ops/table.h"
#include "ridgeline/prepared.h"
#include "suites/suites.h"

namespace ridgeline::cli {
namespace {

/// No suite or operator has a dot or a slash in its name.
bool names_a_file(const std::string& argument) {
  return argument.find_first_of("./") != std::string::npos;
}

/// "add(input, other, *, alpha=1)".
std::string short_signature(const ir::Schema& op) {
  std::vector<std::string> parts;
  bool keywords = false;
  for (const ir::Parameter& it : op.parameters) {
    if (it.keyword_only && !std::exchange(keywords, true)) parts.emplace_back("*");
    parts.push_back(fmt::format("{}{}{}", it.name, it.default_value ? "=" : "", it.default_text));
  }
  return fmt::format("{}({})", op.name(), fmt::join(parts, ", "));
}

void print_operators(std::ostream& out) {
  // A few signatures are far longer than the rest, and push only their own summaries along.
  constexpr int width = 56;
  for (const ir::Schema& op : ops::operators()) {
    if (op.has(ir::trait::is_internal)) continue;
    out << fmt::format(
        "{:<{}}  {}{}\n", short_signature(op), width, op.summary,
        op.has(ir::trait::has_in_place) ? fmt::format(" [in place: {}_]", op.name()) : "");
  }
}

/// The objection to a target, if any. All GPUs that we support get the same plans and PTX.
std::string check_target(const std::string& target) {
  const std::optional<int> capability =
      target.starts_with("sm_") ? core::parse<int>(target.substr(3)) : std::nullopt;
  return target == "cpu" || capability >= 80 ? ""
                                             : "needs cpu, or a GPU from sm_80 on, such as sm_90";
}

constexpr const char* file_help =
    "A graph file (.rlg), an exported program (.pt2), or TorchScript IR";

class EngineCommands {
 public:
  explicit EngineCommands(ExportedReader read_exported)
      : graph_{.read_exported = std::move(read_exported)} {}

  lab::Extension extension() {
    return {.add_commands = [this](CLI::App& app,
                                   lab::CommandContext& context) { add(app, context.out); },
            .bench_target = [this](const std::string& argument) -> std::optional<lab::Benchmark> {
              if (!names_a_file(argument)) return {};
              return graph_benchmark(GraphFile(argument, graph_));
            },
            .fuzz_target =
                [this](const std::string& argument) {
                  if (!names_a_file(argument)) return operator_target(argument);
                  return std::optional(graph_target(GraphFile(argument, graph_)));
                },
            .fuzz_names = operator_target_names,
            .bench_by_default = false};
  }

 private:
  void add(CLI::App& app, std::ostream& out) {
    app.description("Memory-bound tensor operators, and the lab that shows their speed");
    app.set_version_flag("--version", "ridgeline " RIDGELINE_VERSION);

    CLI::App& bench = *app.get_subcommand("bench");
    add_graph_flags(bench,
                    *bench.get_option("suites")->description(
                        "Any of dropout, binary, repeat, fused and layouts (by default, all), "
                        "or a FILE.rlg, FILE.pt2 or FILE.ir to time eager and fused"));
    CLI::App& fuzz = *app.get_subcommand("fuzz");
    add_graph_flags(fuzz, *fuzz.get_option("target")->description(
                              "An operator, a suite, or a FILE.rlg, FILE.pt2 or FILE.ir"));

    CLI::App& explain =
        *app.add_subcommand("explain", "Show a graph's fusion groups and loop plans");
    add_graph_flags(explain, *explain.add_option("file", file_, file_help)->required());
    explain.add_flag("--assembly", explain_.assembly, "Also show the machine code");
    explain.add_flag("--ir", explain_.ir, "Also show each stage, from the graph down to LLVM IR");
    explain
        .add_option("--target", target_, "cpu, or a GPU such as sm_90, which need not be present")
        ->check(check_target);
    explain.callback([this, &out] {
      const GraphFile graph(file_, graph_);
      const std::vector<GraphInput> inputs = graph.inputs();
      const std::vector<Tensor> tensors =
          target_ == "cpu" ? make_tensors(inputs, /*with_values=*/false) : imagine_on_gpu(inputs);
      out << graph.kernel().explain(arguments_for(inputs, tensors), explain_);
    });

    add_export(app, out);
    app.add_subcommand("ops", "List the operators")->callback([&out] { print_operators(out); });
  }

  void add_export(CLI::App& app, std::ostream& out) {
    CLI::App& command =
        *app.add_subcommand("export", "Write a graph as a C header and a static library");
    add_graph_flags(command, *command.add_option("file", file_, file_help)->required());
    command.get_option("--input")->description(
        "x=float32[*,4096] for any rows, x=float32[*,1..512] for a range, eps=1e-6 for a fixed "
        "number, or seed=int for one that each call gives");
    command.add_option("--name", export_.name, "Of the C function; by default the file's");
    command.add_option("-o,--output", export_.folder, "The folder for NAME.h and libNAME.a");
    command
        .add_option("--level", export_.levels,
                    "Processor levels; by default x86-64,x86-64-v3,x86-64-v4")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.callback([this, &out] {
      const GraphFile graph(file_, graph_);
      if (export_.name.empty()) export_.name = graph.name();
      for (const std::string& caveat : export_library(graph.standalone(), graph_.inputs, export_))
        out << "Note: " << caveat << "\n";
      out << fmt::format("Wrote {} and lib{}.a\n",
                         (export_.folder / (export_.name + ".h")).string(), export_.name);
    });
  }

  void add_graph_flags(CLI::App& command, const CLI::Option& targets) {
    command
        .add_option("--input", graph_.inputs,
                    "x=float32[1024,4096], with strides x=float32[64,32]:[1,64], or lr=0.1")
        ->allow_extra_args(false)
        ->group("Graphs");
    command.add_flag("--dynamic", graph_.dynamic, "Let the sizes that the text declares vary")
        ->group("Graphs");
    for (const char* flag : {"--input", "--dynamic"}) {
      command.get_option(flag)->each([&targets, flag](const std::string& /*value*/) {
        if (std::ranges::none_of(targets.results(), names_a_file)) {
          throw ValueError(fmt::format("{} needs a graph's file, such as model.ir", flag));
        }
      });
    }
  }

  GraphOptions graph_;
  std::string file_;
  std::string target_ = "cpu";
  ExplainOptions explain_;
  ExportOptions export_;
};

}  // namespace

int run(std::vector<std::string> words, std::ostream& out, std::ostream& err,
        ExportedReader read_exported) {
  EngineCommands commands(std::move(read_exported));
  lab::CommandContext context{out, err};
  return lab::run_command_line(std::move(words), {.benchmarks = benchmarks::all_suites()},
                               commands.extension(), context);
}

}  // namespace ridgeline::cli
