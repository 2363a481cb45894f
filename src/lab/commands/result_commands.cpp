#include "lab/commands/result_commands.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <memory>
#include <ostream>
#include <set>

#include "core/fail.h"
#include "lab/commands/outputs.h"
#include "lab/results/merge.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

struct MergeRequest {
  std::vector<std::string> inputs;
  std::string output;
  bool allow_missing = false;
};

/// Whether the file is incomplete too and has no row that `results` lack, as is an earlier merge of
/// fewer shards.
bool is_superseded(const std::string& path, const Results& results) {
  if (is_stream(path)) return false;
  std::set<std::string> names;
  for (const Row& row : results.rows) names.insert(row.full_name());
  try {
    const Results old = read_results(path);
    return old.interrupted && std::ranges::all_of(old.rows, [&](const Row& row) {
             return names.contains(row.full_name());
           });
  } catch (const std::exception&) {
    return false;  // It is absent, or holds something else.
  }
}

void run_merge(const MergeRequest& request, CommandContext& context) {
  if (request.output.empty()) fail<ValueError>("merge: the output's name is empty");
  Outputs outputs({{Format::json, request.output}}, request.inputs);
  std::vector<ShardFile> shards;
  shards.reserve(request.inputs.size());
  for (const std::string& path : request.inputs)
    shards.push_back({printable(path), read_results(path)});
  const Merged merged = merge_shards(std::move(shards), request.allow_missing);
  context.warn(merged.warnings);
  if (merged.results.interrupted && is_superseded(request.output, merged.results))
    return write_results(merged.results, request.output);
  outputs.finish(merged.results);
  const std::string names = outputs.partial_names();
  if (merged.results.interrupted && !merged.results.rows.empty() && !names.empty())
    context.err << "Incomplete: the merged cases are in " << names << '\n';
}

struct ReportRequest {
  std::string input;
  std::string output;
};

void run_report(const ReportRequest& request, CommandContext& context) {
  const std::map<std::string, Format> formats = {
      {".html", Format::html}, {".md", Format::markdown}, {".csv", Format::csv}};
  std::filesystem::path output = request.output;
  if (output.empty()) output = std::filesystem::path(request.input).replace_extension(".html");
  const auto named = formats.find(output.extension());
  if (named == formats.end() && !is_stream(output)) {
    fail<ValueError>("{}: a report's name ends in .html, .md or .csv", printable(output.native()));
  }
  const Format format = named == formats.end() ? Format::html : named->second;
  const Results results = read_results(request.input);
  check_writable({{format, output}}, {&request.input, 1});
  write_results(results, output, format);
  if (!is_stream(output)) context.out << "Wrote " << printable(output.native()) << '\n';
}

}  // namespace

void CommandContext::warn(std::span<const std::string> warnings) const {
  for (const std::string& warning : warnings) err << "warning: " << warning << '\n';
}

void add_merge_command(CLI::App& app, CommandContext& context) {
  const auto request = std::make_shared<MergeRequest>();
  CLI::App& command = *app.add_subcommand("merge", "Join the results of a sweep's shards");
  command.add_option("shards", request->inputs, "Each shard's JSON, in any order")->required();
  command.add_option("-o,--output", request->output, "The JSON file to write")->required();
  command.add_flag("--allow-missing", request->allow_missing, "Merge even if shards are missing");
  command.callback([request, &context] { run_merge(*request, context); });
}

void add_report_command(CLI::App& app, CommandContext& context) {
  const auto request = std::make_shared<ReportRequest>();
  CLI::App& command = *app.add_subcommand("report", "Turn results into one page with charts");
  command.add_option("results", request->input, "Our JSON, or Google Benchmark's")->required();
  command.add_option("-o,--output", request->output,
                     "A .html, .md or .csv file (default: the input's name with .html)");
  command.callback([request, &context] { run_report(*request, context); });
}

}  // namespace ridgeline::lab
