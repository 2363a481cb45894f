// Running many cases so that none can lose another's results.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lab/running/contest.h"
#include "lab/running/selection.h"
#include "lab/running/worker.h"

namespace ridgeline::lab {

struct SweepOptions {
  /// Its `cache` and `threads` are replaced by each of those below.
  MeasureOptions measure{};
  /// In place of `min_run_time` for a random sample, whose many cases are judged together.
  double fuzzed_run_time = 0.015;
  std::vector<CacheState> caches = {CacheState::warm};
  std::vector<int> thread_counts = {0};
  /// If not empty, only these run, and a case that has none of them is skipped.
  std::vector<std::string> implementations{};
  /// Passes over all cases, each in a new process. They share each case's rounds between them.
  int runs = 1;
  Isolation isolation{};

  /// A setting is one thread count with one cache state.
  std::size_t settings() const { return caches.size() * thread_counts.size(); }
  /// For one of the runs.
  MeasureOptions options_for(const SelectedCase& one, std::size_t setting) const;
};

/// Declares the case and makes its first checks. If its set-up fails, that is the one row.
std::unique_ptr<Contest> open_case(const SelectedCase& one, const MeasureOptions& options,
                                   std::span<const std::string> implementations,
                                   Supervision supervision);

/// Gives a row its suite and its place in the sweep.
Row placed(Row row, const SelectedCase& one);

/// Throws ValueError if an implementation that was asked for is in none of a whole sweep's rows.
void require_implementations(const SweepOptions& options, std::span<const Row> rows);

class Sweep {
 public:
  /// In a worker process this does not return. `cases` must outlive the sweep.
  Sweep(std::span<const SelectedCase> cases, SweepOptions options);

  struct Observer {
    std::function<void(const SelectedCase&, int step, int steps)> starting;
    /// Whenever `rows` has gained something.
    std::function<void()> measured;
    /// After the case's last run, or its last before an interruption.
    std::function<void(const SelectedCase&, std::span<const Row>)> finished;
  };
  /// Throws Interrupted, after which `rows` still has what was measured.
  void run(const Observer& observer);

  std::vector<Row> rows() const;

 private:
  Message handle(const Message& request, const Announce& announce) const;
  std::vector<Row> run_setting(std::size_t index, std::size_t setting);

  std::span<const SelectedCase> cases_;
  SweepOptions options_;
  std::vector<std::vector<Row>> rows_;  ///< of each case
  Worker worker_;
};

}  // namespace ridgeline::lab
