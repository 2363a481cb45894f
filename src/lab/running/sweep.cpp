#include "lab/running/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.h"
#include "lab/cases/contents.h"
#include "lab/running/contest.h"
#include "lab/running/interrupt.h"
#include "lab/running/rows.h"
#include "lab/timing/threads.h"

// A request is a case's index, its name and a setting (one thread count with one cache state), then
// the name and the message of each implementation that has killed a worker. A reply is results
// JSON.

namespace ridgeline::lab {
namespace {

bool has_failed(const Row& row) { return row.status == Status::failed; }

Row failed_case(const SelectedCase& one, const MeasureOptions& options, std::string message) {
  Row row = row_for(*one.op, *one.config, options);
  row.status = Status::failed;
  row.message = std::move(message);
  return row;
}

void keep_implementations(CaseContents& contents, const std::vector<std::string>& wanted) {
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
  const auto is_unknown = [](const Row& row) {
    return has_failed(row) && row.implementation.empty();
  };
  if (std::ranges::any_of(rows, is_unknown)) return;
  for (const std::string& wanted : options.implementations) {
    if (std::ranges::count(rows, wanted, &Row::implementation) == 0)
      fail<ValueError>("no selected case has an implementation named \"{}\"", wanted);
  }
}

Sweep::Sweep(std::span<const SelectedCase> cases, SweepOptions options)
    : cases_(cases),
      options_(std::move(options)),
      rows_(cases.size()),
      worker_([this](const auto&... arguments) { return handle(arguments...); },
              options_.isolation) {}

MeasureOptions Sweep::options_for(const SelectedCase& one, std::size_t setting) const {
  MeasureOptions options = options_.measure;
  if (one.benchmark->fuzzed) options.timing.min_run_time = options_.fuzzed_run_time;
  options.cache = options_.caches[setting % options_.caches.size()];
  options.threads = options_.thread_counts[setting / options_.caches.size()];
  const int rounds = (options.timing.rounds + options_.runs - 1) / options_.runs;
  options.timing.min_run_time *= static_cast<double>(rounds) / options.timing.rounds;
  options.timing.rounds = rounds;
  return options;
}

Message Sweep::handle(const Message& request, const Announce& announce) const {
  const std::size_t index = std::stoul(request[0]);
  if (index >= cases_.size() || cases_[index].name != request[1]) {
    fail<RuntimeError>("the program declares other cases each time that it starts");
  }
  const SelectedCase& one = cases_[index];
  const MeasureOptions options = options_for(one, std::stoul(request[2]));

  Results results;
  try {
    const ThreadCount threads(options.threads == 0 ? get_num_threads() : options.threads);
    Case declared(*one.op, *one.config);
    declare(*one.benchmark, declared);
    keep_implementations(CaseContents::of(declared), options_.implementations);
    Contest contest(declared, options, {announce, std::span(request).subspan(3)});
    contest.run();
    results.rows = contest.rows();
  } catch (const std::exception& error) {
    results.rows = {failed_case(one, options, fmt::format("set-up failed: {}", error.what()))};
  }
  return {render(results, Format::json)};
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
      rows = {failed_case(one, options_for(one, setting),
                          *reply.death + ", outside any implementation")};
    } else {
      request.insert(request.end(), {reply.last_note, *reply.death});
    }
  }
  if (std::ranges::any_of(rows, has_failed)) worker_.retire();
  for (Row& row : rows) {
    row.suite = suite_of(*one.benchmark);
    row.fuzzed = one.benchmark->fuzzed;
    row.position = one.position;
  }
  return rows;
}

void Sweep::run(const Observer& observer) {
  const std::size_t settings = options_.caches.size() * options_.thread_counts.size();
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
        for (std::size_t setting = 0; setting < settings; ++setting) {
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
