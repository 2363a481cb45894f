#include "lab/commands/bench.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <ostream>
#include <set>

#include "lab/compare/side.h"
#include "lab/results/notes.h"
#include "lab/results/recap.h"
#include "lab/results/text.h"
#include "lab/running/axes.h"
#include "lab/running/interrupt.h"
#include "lab/running/progress.h"
#include "lab/running/terminal.h"
#include "ridgeline/lab/roofline.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

void list(std::span<const SelectedCase> cases, bool operators, std::ostream& out) {
  std::set<std::string> seen;
  for (const SelectedCase& one : cases) {
    const std::string& name = operators ? *one.op : one.name;
    if (seen.insert(name).second) out << "# " << name << "\n";
  }
}

std::string machine_text(const Results& results) {
  const Properties facts = environment(results);
  const auto caches = std::ranges::find(facts, "Caches", &Properties::value_type::first);
  return fmt::format("{}, {} processors{}", results.machine.processor, results.machine.processors,
                     caches == facts.end() ? "" : ", " + caches->second);
}

std::vector<int> resolved(std::vector<int> thread_counts) {
  std::ranges::replace(thread_counts, 0, get_num_threads());
  return thread_counts;
}

void print_heading(const Results& results, const SweepOptions& sweep, std::ostream& out) {
  std::vector<std::string_view> caches;
  caches.reserve(sweep.caches.size());
  for (const CacheState cache : sweep.caches) caches.push_back(name(cache));
  out << fmt::format("{}; threads: {}; cache: {}\n", machine_text(results),
                     fmt::join(resolved(sweep.thread_counts), ", "), fmt::join(caches, ", "));
  if (!sweep.measure.roof) return;
  out << "The roof is the GB/s of the fastest loop that only moves the case's bytes.\n";
}

/// The report draws the machine's curve. One shard's is enough for a merged sweep.
bool needs_roofline(const BenchRequest& request) {
  const auto is_written = [&](Format format) {
    return request.outputs.contains(format) && !request.outputs.at(format).empty();
  };
  return request.sweep.measure.roof && request.filter.shard.index == 1 &&
         (is_written(Format::json) || is_written(Format::html));
}

void print_roofline(std::span<const RoofPoint> points, std::ostream& out) {
  std::string header = fmt::format("{:>11}", "working set");
  std::map<std::int64_t, std::string> lines;
  for (const RoofPoint& point : points) {
    if (point.working_set_bytes == points[0].working_set_bytes)
      header += fmt::format("{:>8}", point.probe);
    lines[point.working_set_bytes] += fmt::format("{:>8.1f}", point.bytes_per_second / 1e9);
  }
  out << fmt::format("\nGB/s read and written; threads: {}\n{}\n", points[0].threads, header);
  for (const auto& [bytes, line] : lines) out << fmt::format("{:>11}{}\n", size_text(bytes), line);
  out.flush();
}

/// Only in the suites and operators that are asked for, since others may give the name another
/// type.
void set_selected_axes(std::vector<Benchmark>& benchmarks, const BenchRequest& request) {
  if (request.axes.empty()) return;
  std::set<const Benchmark*> selected;
  const Filter& filter = request.filter;
  for (const SelectedCase& one : select_cases(
           benchmarks, {.suites = filter.suites, .tag = "all", .operators = filter.operators})) {
    selected.insert(one.benchmark);
  }
  std::vector<Benchmark> kept;
  kept.reserve(selected.size());
  for (const Benchmark* benchmark : selected) kept.push_back(*benchmark);
  benchmarks = std::move(kept);
  set_axes(benchmarks, request.axes);
}

/// The size and a checksum of the whole selection and its settings, which all its shards share.
std::string sweep_text(std::span<const Benchmark> benchmarks, const BenchRequest& request) {
  Filter whole = request.filter;
  whole.shard = {};
  const std::vector<SelectedCase> cases = select_cases(benchmarks, whole);
  const SweepOptions& sweep = request.sweep;
  std::string text = fmt::format("{};{}", fmt::join(sweep.thread_counts, ","),
                                 fmt::join(sweep.implementations, ","));
  for (const CacheState cache : sweep.caches) text += name(cache);
  for (const SelectedCase& one : cases) text += "\n" + one.name;
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{} cases, checksum {:08x}", cases.size(), checksum.checksum());
}

Results start_bench_results(std::span<const Benchmark> benchmarks, const BenchRequest& request) {
  // A command that was found on the path has no folder in its name.
  Results results =
      start_results(std::filesystem::is_regular_file(request.program) ? request.program : "");
  results.shard = request.filter.shard;
  results.notes.emplace_back(command_note, request.command_line);
  if (results.shard.count > 1)
    results.notes.emplace_back(sweep_note, sweep_text(benchmarks, request));
  results.notes.insert(results.notes.end(), request.notes.begin(), request.notes.end());
  return results;
}

/// A run that is killed cannot say where its rows are, so it says that first.
void announce(const Outputs& outputs, std::ostream& err) {
  if (const std::string names = outputs.partial_names(); !names.empty())
    err << "Results are saved as they finish, in " << names << "\n" << std::flush;
}

}  // namespace

int run_bench(std::vector<Benchmark> benchmarks, const BenchRequest& request,
              CommandContext& context) {
  std::ostream& out = context.out;
  set_selected_axes(benchmarks, request);
  const std::vector<SelectedCase> cases = select_cases(benchmarks, request.filter);
  if (request.list_operators || request.list_cases) {
    list(cases, request.list_operators, out);
    return 0;
  }
  if (is_compared_process()) {
    serve_turns(cases, request.sweep, start_bench_results(benchmarks, request), request.outputs,
                request.inputs);
  }
  Sweep sweep(cases, request.sweep);
  Outputs outputs(request.outputs, request.inputs);
  Results results = start_bench_results(benchmarks, request);
  announce(outputs, context.err);
  print_heading(results, request.sweep, out);

  const InterruptScope interruptible;
  TerminalTable table(out, cases, request.sweep.settings() > 1, terminal_columns(STDOUT_FILENO));
  Progress progress;
  const auto so_far = [&] {
    results.rows = sweep.rows();
    return results;
  };
  std::exception_ptr failure;
  try {
    sweep.run({.starting = [&](const SelectedCase& one, int step,
                               int steps) { progress.show(step, steps, one.name); },
               .measured = [&] { outputs.save(so_far); },
               .finished =
                   [&](const SelectedCase& one, std::span<const Row> rows) {
                     progress.clear();
                     table.add(one, rows);
                     if (request.case_finished) request.case_finished(one, rows);
                   }});
    if (results.shard.count == 1) require_implementations(request.sweep, sweep.rows());
    if (needs_roofline(request)) {
      progress.show(1, 1, "the machine's roofline");
      const int threads = std::ranges::max(resolved(request.sweep.thread_counts));
      results.roofline = measure_roofline(threads, 0, /*factor=*/4);
    }
  } catch (const Interrupted&) {
    results.interrupted = true;
  } catch (...) {
    results.interrupted = true;
    failure = std::current_exception();
  }
  progress.clear();
  results.rows = sweep.rows();
  // The table ends first, since an output may be the same stream. Its summaries are users' code.
  try {
    table.finish();
    if (!results.interrupted) out << recap(results);
    out.flush();
  } catch (...) {
    if (!failure) failure = std::current_exception();
  }
  outputs.finish(results);
  if (results.interrupted) {
    const std::string names = results.rows.empty() ? "" : outputs.partial_names();
    context.err << (names.empty() ? "Interrupted.\n"
                                  : "Interrupted: the finished cases are kept in " + names + "\n");
  }
  if (failure) std::rethrow_exception(failure);
  if (results.interrupted) return 128 + interrupting_signal();
  return std::ranges::any_of(results.rows, &Row::failed) ? 1 : 0;
}

void run_roofline(const RooflineRequest& request, CommandContext& context) {
  std::ostream& out = context.out;
  Outputs outputs(request.outputs, request.inputs);
  announce(outputs, context.err);
  Results results = start_results();
  out << machine_text(results) << "\n";
  std::set<int> thread_counts(request.thread_counts.begin(), request.thread_counts.end());
  if (thread_counts.empty()) thread_counts = {1, get_num_threads()};
  Progress progress;
  int step = 0;
  for (const int threads : thread_counts) {
    progress.show(++step, thread_counts.size(), fmt::format("threads: {}", threads));
    const std::vector<RoofPoint> points = measure_roofline(threads, request.max_bytes);
    progress.clear();
    results.roofline.insert(results.roofline.end(), points.begin(), points.end());
    outputs.save([&] { return results; });
    print_roofline(points, out);
  }
  outputs.finish(results);
}

}  // namespace ridgeline::lab
