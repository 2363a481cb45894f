#include "lab/running/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "lab/cases/contents.h"
#include "lab/running/interrupt.h"
#include "lab/running/rows.h"
#include "lab/timing/threads.h"

// A request is a case's index, its name and a setting, then the last note and the cause of each
// death of a worker in that case. A reply is results JSON.

namespace ridgeline::lab {
namespace {

void keep_implementations(CaseContents& contents, std::span<const std::string> wanted) {
  if (wanted.empty() || contents.implementations.empty()) return;
  std::vector<std::string> names;
  std::erase_if(contents.implementations, [&](const Implementation& one) {
    return std::ranges::count(wanted, names.emplace_back(one.name)) == 0;
  });
  if (contents.implementations.empty())
    contents.skipped = fmt::format("it has only {}", fmt::join(names, ", "));
}

}  // namespace

void require_implementations(const SweepOptions& options, std::span<const Row> rows) {
  // A case that failed as a whole may have had any of them.
  const auto is_unknown = [](const Row& row) { return row.failed() && row.implementation.empty(); };
  if (std::ranges::any_of(rows, is_unknown)) return;
  for (const std::string& wanted : options.implementations) {
    if (std::ranges::count(rows, wanted, &Row::implementation) == 0)
      fail<ValueError>("no selected case has an implementation named \"{}\"", wanted);
  }
}

MeasureOptions SweepOptions::options_for(const SelectedCase& one, std::size_t setting) const {
  MeasureOptions options = measure;
  if (one.benchmark->fuzzed) options.timing.min_run_time = fuzzed_run_time;
  options.cache = caches[setting % caches.size()];
  options.threads = thread_counts[setting / caches.size()];
  const int rounds = (options.timing.rounds + runs - 1) / runs;
  options.timing.min_run_time *= static_cast<double>(rounds) / options.timing.rounds;
  options.timing.rounds = rounds;
  return options;
}

std::unique_ptr<Contest> open_case(const SelectedCase& one, const MeasureOptions& options,
                                   std::span<const std::string> implementations,
                                   Supervision supervision) {
  Case declared(*one.op, *one.config);
  CaseContents& contents = CaseContents::of(declared);
  try {
    const ThreadCount threads(options.threads == 0 ? get_num_threads() : options.threads);
    declare(*one.benchmark, declared);
    keep_implementations(contents, implementations);
  } catch (const std::exception& error) {
    contents.failure = fmt::format("set-up failed: {}", error.what());
  }
  return std::make_unique<Contest>(declared, options, std::move(supervision));
}

Row placed(Row row, const SelectedCase& one) {
  row.suite = suite_of(*one.benchmark);
  row.fuzzed = one.benchmark->fuzzed;
  row.position = one.position;
  return row;
}

Sweep::Sweep(std::span<const SelectedCase> cases, SweepOptions options)
    : cases_(cases),
      options_(std::move(options)),
      rows_(cases.size()),
      worker_([this](const auto&... arguments) { return handle(arguments...); },
              options_.isolation) {}

Message Sweep::handle(const Message& request, const Announce& announce) const {
  const std::size_t index = std::stoul(request[0]);
  if (index >= cases_.size() || cases_[index].name != request[1]) {
    fail<RuntimeError>("the program declares other cases each time that it starts");
  }
  const SelectedCase& one = cases_[index];
  const auto contest =
      open_case(one, options_.options_for(one, std::stoul(request[2])), options_.implementations,
                {announce, std::span(request).subspan(3)});
  contest->run();
  return {render({.rows = contest->rows()}, Format::json)};
}

std::vector<Row> Sweep::run_setting(std::size_t index, std::size_t setting) {
  const SelectedCase& one = cases_[index];
  Message request = {std::to_string(index), one.name, std::to_string(setting)};
  std::vector<Row> rows;
  while (rows.empty()) {
    const Reply reply = worker_.ask(request);
    if (!reply.death) {
      rows = parse_results(reply.message[0]).rows;
    } else if (reply.last_note.empty()) {
      rows = {row_for(*one.op, *one.config, options_.options_for(one, setting))};
      mark_failed(rows[0], *reply.death + ", outside any implementation");
    } else {
      request.insert(request.end(), {reply.last_note, *reply.death});
    }
  }
  if (std::ranges::any_of(rows, &Row::failed)) worker_.retire();
  for (Row& row : rows) row = placed(std::move(row), one);
  return rows;
}

void Sweep::run(const Observer& observer) {
  int step = 0;
  std::size_t reported = 0;
  const auto report_next = [&] {
    observer.finished(cases_[reported], rows_[reported]);
    ++reported;
  };
  try {
    for (int run = 1; run <= options_.runs; ++run) {
      for (std::size_t index = 0; index < cases_.size(); ++index) {
        observer.starting(cases_[index], ++step, options_.runs * cases_.size());
        for (std::size_t setting = 0; setting < options_.settings(); ++setting) {
          pool(rows_[index], run_setting(index, setting));
          observer.measured();
        }
        if (run == options_.runs) report_next();
      }
      worker_.retire();
    }
  } catch (const Interrupted&) {
    while (reported < cases_.size() && !rows_[reported].empty()) report_next();
    throw;
  }
}

std::vector<Row> Sweep::rows() const {
  std::vector<Row> all;
  for (const auto& rows : rows_) all.insert(all.end(), rows.begin(), rows.end());
  return all;
}

}  // namespace ridgeline::lab
