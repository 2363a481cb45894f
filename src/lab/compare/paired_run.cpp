#include "lab/compare/paired_run.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lab/running/interrupt.h"
#include "lab/statistics.h"

namespace ridgeline::lab {
namespace {

/// In one pair of processes. More would measure that pair better, and leave time for fewer pairs.
constexpr int most_rounds = 8;
constexpr int fewest_rounds_in_pair = 2;
/// A row gets no further round once its turns in this pair have taken so many seconds.
constexpr double seconds_for_a_row = 0.5;

constexpr double default_seconds = 60;

bool can_be_timed(const Row& row) {
  return row.status == Status::verified || row.status == Status::unverified;
}

/// The logarithm of the new time over the old, as the median over the rounds.
double shift_between(const Row& old_row, const Row& new_row) {
  std::vector<double> shifts(std::min(old_row.times.size(), new_row.times.size()));
  for (std::size_t i = 0; i < shifts.size(); ++i)
    shifts[i] = std::log(new_row.times[i] / old_row.times[i]);
  return median(shifts);
}

}  // namespace

PairedRun::PairedRun(const std::array<std::string, 2>& commands, ComparisonOptions comparison,
                     PairedOptions options)
    : comparison_(comparison),
      options_(options),
      sides_{Side(commands[0], options.timeout), Side(commands[1], options.timeout)} {
  start_pair();
  cases_ = sides_[0].cases();
  std::ranges::copy_if(sides_[1].cases(), std::back_inserter(cases_),
                       [&](const std::string& name) { return !sides_[0].has(name); });
}

void PairedRun::start_pair() {
  for (Side& side : sides_) side.restart();
  for (Side& side : sides_) side.await_greeting();
}

double PairedRun::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void PairedRun::run(const Observer& starting) {
  for (std::vector<std::string> open = cases_; !open.empty(); open = open_cases()) {
    is_time_up_ = std::cmp_greater_equal(pairs_, pairs_to_finish) && !options_.time_limit &&
                  elapsed() > default_seconds;
    if (is_time_up_) return;
    if (pairs_ > 0) start_pair();
    for (std::size_t i = 0; i < open.size(); ++i) {
      is_time_up_ = elapsed() > options_.time_limit.value_or(INFINITY);
      if (is_time_up_) return;
      starting(pairs_ + 1, i + 1, open.size(), open[i]);
      measure(open[i]);
    }
    if (++pairs_ > 1) continue;
    std::size_t rows = 0;
    for (const auto& [name, shifts] : shifts_) rows += shifts.size();
    compared_rows_ = std::max<std::size_t>(rows, 1);
  }
}

bool PairedRun::is_open(const std::string& name, const std::string& row) const {
  const auto measured = shifts_.find(name);
  if (measured == shifts_.end()) return true;
  const auto shifts = measured->second.find(row);
  return shifts != measured->second.end() &&
         !judge_pairs(shifts->second, compared_rows_, comparison_).is_final;
}

std::vector<std::string> PairedRun::open_cases() const {
  std::vector<std::string> open;
  std::ranges::copy_if(cases_, std::back_inserter(open), [&](const std::string& name) {
    return std::ranges::any_of(shifts_.at(name),
                               [&](const auto& row) { return is_open(name, row.first); });
  });
  return open;
}

void PairedRun::measure(const std::string& name) {
  // Each death rules out an implementation or the whole case, so this ends.
  for (;;) {
    try {
      return measure_once(name);
    } catch (const Side::Died&) {
      throw_if_interrupted();
    }
  }
}

void PairedRun::measure_once(const std::string& name) {
  // Whatever comes of going first falls on each side in turn.
  const auto in_order = [&](int round, const auto& visit) {
    for (const int place : {0, 1}) {
      const int side = (pairs_ + round + place) % 2;
      if (sides_[side].has(name)) visit(side);
    }
  };
  std::map<std::string, std::array<bool, 2>> timed_by;  // of each implementation
  in_order(0, [&](int side) {
    for (const Row& row : sides_[side].open(name)) {
      if (can_be_timed(row) && is_open(name, row.full_name()))
        timed_by[row.implementation][side] = true;
    }
  });
  for (auto& [implementation, is_timed] : timed_by) {
    const double start = elapsed();
    for (int round = 0; round < most_rounds; ++round) {
      if (round >= fewest_rounds_in_pair && round % 2 == 0 && elapsed() - start > seconds_for_a_row)
        break;
      in_order(round, [&, processor = sched_getcpu()](int side) {
        if (is_timed[side])
          is_timed[side] = sides_[side].take_turn(implementation, processor).has_value();
      });
    }
  }
  std::array<std::vector<Row>, 2> rows;
  in_order(0, [&](int side) { rows[side] = sides_[side].close(); });

  Shifts& shifts = shifts_[name];
  for (const Row& old_row : rows[0]) {
    const auto new_row = std::ranges::find(rows[1], old_row.full_name(), &Row::full_name);
    if (new_row != rows[1].end() && old_row.timed() && new_row->timed())
      shifts[old_row.full_name()].push_back(shift_between(old_row, *new_row));
  }
  // A row that has failed, or gone, on either side gets no more turns.
  std::erase_if(shifts, [&](const auto& entry) {
    return std::ranges::any_of(rows, [&](const std::vector<Row>& side) {
      const auto row = std::ranges::find(side, entry.first, &Row::full_name);
      return row == side.end() || !can_be_timed(*row);
    });
  });
  in_order(0, [&](int side) { sides_[side].keep(name, std::move(rows[side])); });
}

Comparison PairedRun::comparison(const Results& old_run, const Results& new_run) const {
  Comparison result = match_runs(old_run, new_run, comparison_.threshold);
  result.pairs = pairs_;
  result.seconds = elapsed();
  result.unmeasured = cases_.size() - shifts_.size();
  Shifts all;
  for (const auto& [name, shifts] : shifts_) all.insert(shifts.begin(), shifts.end());
  int still_open = 0;
  for (CaseChange& change : result.cases) {
    if (change.verdict != Verdict::undecided || !all.contains(change.name)) continue;
    const auto [shift, verdict, is_final] =
        judge_pairs(all[change.name], compared_rows_, comparison_);
    change.record(shift, verdict);
    still_open += static_cast<int>(verdict == Verdict::unchanged && !is_final);
  }
  if (still_open > 0 && is_time_up_) {
    result.warnings.push_back(
        fmt::format("the time was up before {} unchanged {} ruled out a change of {:.3g}%; raise "
                    "--time-limit to see more",
                    still_open, still_open == 1 ? "row" : "rows", 200 * comparison_.threshold));
  }
  return result;
}

}  // namespace ridgeline::lab
