#include "lab/running/contest.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "lab/cases/copies.h"
#include "lab/roof/roof.h"
#include "lab/running/calls.h"
#include "lab/running/rows.h"

namespace ridgeline::lab {
namespace {

// Timing calls one by one is slow, and the resets between them count towards no budget.
constexpr std::int64_t calls_between_resets = 10;
/// Beyond those that every case gets, checks may take one part in so many of the rounds' time.
constexpr int time_per_checking_time = 50;
constexpr std::int64_t most_watched_calls = 200;
/// No noise explains a call this many times as fast as its roof.
constexpr double impossible_fraction = 3;

constexpr std::string_view while_timed = "while timed";
constexpr std::string_view once_timed = "right at first, but not once timed";

void warn(Subject& subject, std::string warning) {
  if (std::ranges::count(subject.warnings, warning) == 0)
    subject.warnings.push_back(std::move(warning));
}

std::string updated_names(const CaseContents& contents) {
  std::vector<std::string_view> names;
  for (const auto& [name, role] : contents.uses) {
    if (role == Role::updated) names.emplace_back(name);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

}  // namespace

Contest::Contest(const Case& declared, const MeasureOptions& options, Supervision supervision)
    : contents_(CaseContents::of(declared)),
      options_(options),
      supervision_(std::move(supervision)),
      rows_{row_for(contents_.op, contents_.config, options)},
      threads_(rows_[0].threads) {
  Row& whole_case = rows_[0];
  if (contents_.device() != Device{}) whole_case.cache = CacheState::cold;
  if (contents_.failure) {
    mark_failed(whole_case, *contents_.failure);
    return;
  }
  if (contents_.skipped) {
    whole_case.status = Status::skipped;
    whole_case.message = *contents_.skipped;
    return;
  }
  if (contents_.implementations.empty()) {
    mark_failed(whole_case, "the case declares no implementation");
    return;
  }
  try {
    verifier_.emplace(contents_, supervision_);
  } catch (const std::exception& error) {
    mark_failed(whole_case, fmt::format("the reference failed: {}", error.what()));
    return;
  }
  rows_.resize(contents_.implementations.size(), Row(whole_case));
  for (std::size_t i = 0; i < rows_.size(); ++i) admit(contents_.implementations[i], i);
}

void Contest::admit(const Implementation& implementation, std::size_t row_index) {
  Row& row = rows_[row_index];
  row.implementation = implementation.name;
  if (const auto death = supervision_.death_of(implementation.name))
    return mark_failed(row, *death);
  try {
    const Subject& subject =
        contenders_.emplace_back(Contender{verifier_->verify(implementation), row_index}).subject;
    row.status = subject.is_verified ? Status::verified : Status::unverified;
    row.bytes_read = subject.traffic.bytes_read;
    row.bytes_written = subject.traffic.bytes_written;
    row.working_set_bytes = subject.traffic.working_set_bytes();
    row.elements = subject.elements;
    row.flops = contents_.flops;
  } catch (const std::exception& error) {
    mark_failed(row, error.what());
  }
}

template <class Body>
auto Contest::on_behalf_of(const Contender& contender, std::string_view when, const Body& body) {
  const Supervision::Scope scope(supervision_, contender.subject.implementation->name, false);
  try {
    return body();
  } catch (const std::exception& error) {
    mark_failed(rows_[contender.row], fmt::format("{}: {}", when, error.what()));
    throw StartOver();
  }
}

bool Contest::has_failed(const Contender& contender) const { return rows_[contender.row].failed(); }

void Contest::run() {
  check_options(options_.timing);
  // The likeliest cause of a time above the roof is that a disturbance misled the search for the
  // fastest probe, so it gets one more try.
  for (bool may_retry = true;;) {
    std::erase_if(contenders_, [&](const Contender& one) { return has_failed(one); });
    if (contenders_.empty()) return;
    try {
      time_all();
      const auto beats_roof = [](const Row& row) { return row.fraction_of_roof() > 1.05; };
      if (!std::exchange(may_retry, false) || std::ranges::none_of(rows_, beats_roof)) break;
      workspaces_.pop_back();
    } catch (const StartOver&) {
      continue;
    } catch (const std::exception& error) {
      // The lab itself has failed, as for want of memory.
      for (const Contender& one : contenders_)
        mark_failed(rows_[one.row], fmt::format("cannot be timed: {}", error.what()));
    }
  }
  for (const Contender& contender : contenders_) {
    Row& row = rows_[contender.row];
    if (const auto death = supervision_.unexplained_death(row.implementation))
      mark_failed(row, *death + ", though not when it was tried again");
    if (!contender.subject.copies_inputs || !(row.fraction_of_roof() > impossible_fraction))
      continue;
    mark_failed(row,
                fmt::format("its timed call ignores the operands and is {:.0f} times as fast as "
                            "the roof, so the work is done when it is prepared",
                            row.fraction_of_roof()));
  }
}

void Contest::time_all() {
  // Right implementations have the same results, but one may return a view where another copies.
  Traffic traffic;
  for (Contender& contender : contenders_) {
    contender.bound = {};
    if (contender.subject.traffic.bytes() > traffic.bytes()) traffic = contender.subject.traffic;
  }
  // A GPU's clock empties the cache itself.
  const Device device = contents_.device();
  const CacheState cache = device == Device{} ? options_.cache : CacheState::warm;
  workspaces_.push_back(std::make_unique<Workspace>(
      verifier_->contents(), device, rotation_order(traffic.working_set_bytes(), cache), 0));

  std::vector<Timer> timers;
  timers.reserve(contenders_.size());
  for (Contender& contender : contenders_) timers.push_back(timer_for(contender));
  if (options_.roof && traffic.bytes() > 0) {
    std::ranges::move(device == Device{} ? roof_timers(traffic, get_num_threads(), cache)
                                         : gpu_roof_timers(traffic, device),
                      std::back_inserter(timers));
  }
  RoundOptions timing = options_.timing;
  if (times_single_calls(contents_) && timing.iterations == 0)
    timing.iterations = calls_between_resets;
  std::vector<Turn> turns;
  for (std::size_t i = 0; i < timers.size(); ++i) {
    turns.push_back(plan_turn(timers[i], timing));
    if (i >= contenders_.size()) continue;
    contenders_[i].turn = turns[i];
    if (contenders_.size() > 1) check_inputs(contenders_[i]);
  }

  rounds_start_ = Time::now();
  spent_checking_ = {};
  const std::vector<Measurement> measured =
      time_rounds(timers, turns, timing, [&](int round, std::size_t timer) {
        if (timer < contenders_.size()) after_turn(contenders_[timer], round);
      });
  for (Contender& contender : contenders_) check_thoroughly(contender);
  const double roof = roof_from(traffic, std::span(measured).subspan(contenders_.size()));
  for (std::size_t i = 0; i < contenders_.size(); ++i)
    record(contenders_[i], measured[i], traffic, roof);
}

void Contest::record(const Contender& contender, const Measurement& times, Traffic traffic,
                     double roof) {
  Row& row = rows_[contender.row];
  row.iterations = times.number_per_run;
  row.times = times.times();
  // A number that one returns as a tensor, and another as such, makes no other traffic.
  if (traffic.bytes() - contender.subject.traffic.bytes() <= 64) row.roof_bytes_per_second = roof;
}

Timer Contest::timer_for(Contender& contender) {
  detail::Rotation& rotation = workspaces_.back()->rotation();
  const auto time_block = [this, &contender, &rotation](std::int64_t count) {
    return on_behalf_of(contender, while_timed, [&] {
      try {
        return time_calls(contents_, contender.bound.loop, rotation, count, options_.clock);
      } catch (const std::exception& error) {
        if (contents_.before_each_call || updated_names(contents_).empty()) throw;
        fail<RuntimeError>(
            "{}; if it cannot take what its last call left in {}, restore that in before_each_call",
            error.what(), updated_names(contents_));
      }
    });
  };
  if (!contender.bound.loop) {
    on_behalf_of(contender, while_timed,
                 [&] { contender.bound = contender.subject.implementation->bind(rotation); });
    if (!contender.bound.note.empty()) warn(contender.subject, contender.bound.note);
    // The first pass allocates each copy's results.
    if (rotation.copies.size() > 1) time_block(std::ssize(rotation.copies));
  }
  return Timer::of_blocks(time_block, {.num_threads = get_num_threads()});
}

void Contest::after_turn(Contender& contender, int round) {
  const Time::time_point start = Time::now();
  if (round == (std::min(options_.timing.rounds, fewest_rounds) - 1) / 2) {
    check_inputs(contender);
    check_wear(contender);
    contender.checks += contender.checks % 2;
    check(contender);
  } else if (contender.checks > 0 &&
             spent_checking_ * time_per_checking_time < start - rounds_start_) {
    check_inputs(contender);
    check(contender);
  } else {
    // They share the buffers, so a change must be seen before another's turn.
    if (contenders_.size() > 1) check_inputs(contender);
    return;
  }
  spent_checking_ += Time::now() - start;
}

void Contest::check_inputs(Contender& contender) {
  if (verifier_->contents().before_each_call) return;  // The author's reset may write to them.
  on_behalf_of(contender, while_timed,
               [&] { workspaces_.back()->check_inputs(verifier_->contents().operands); });
}

void Contest::check(Contender& contender) {
  on_behalf_of(contender, once_timed, [&] {
    verifier_->verify_again(contender.subject, contender.bound, *workspaces_.back(),
                            contender.checks++);
  });
}

void Contest::check_thoroughly(Contender& contender) {
  check_inputs(contender);
  contender.checks |= 1;
  check(contender);
  // This takes less than a turn. A call that fills one alone is slow enough for the other checks.
  const std::int64_t calls = contender.turn.calls * contender.turn.blocks - 1;
  on_behalf_of(contender, while_timed, [&] {
    verifier_->verify_briefly(contender.bound, *workspaces_.back(),
                              std::min(calls, most_watched_calls));
  });
  check_memory(contender);
}

/// The declared values are put back before each call if what earlier calls leave has another speed.
void Contest::check_wear(Contender& contender) {
  if (contents_.before_each_call || updated_names(contents_).empty()) return;
  const ValueTimer timer(verifier_->contents(), contender.bound.loop, *workspaces_.back(),
                         clock_for(contents_, options_.clock));
  const auto [time_ratio, is_settled] =
      on_behalf_of(contender, while_timed, [&] { return timer.wear(); });
  const std::string names = updated_names(contents_);
  const std::string settling = fmt::format(
      "its calls change {} until they have no effect, and are timed on those values; "
      "before_each_call can restore the declared ones",
      names);
  if (time_ratio) {
    for (Contender& one : contenders_) {
      std::erase(one.subject.warnings, settling);
      warn(one.subject, fmt::format("{} is restored before each call, since earlier calls change "
                                    "it, and with it the time of {}",
                                    names, contender.subject.implementation->name));
    }
    contents_.before_each_call = [this](Tensors copy) {
      workspaces_.back()->load(verifier_->contents().operands, copy);
    };
    throw StartOver();
  }
  if (is_settled) warn(contender.subject, settling);
}

/// A kernel that keeps its answers under a hash of its whole input is always right. Only its time
/// gives it away.
void Contest::check_memory(Contender& contender) {
  if (!contender.subject.takes_rearranged_values()) return;
  Workspace& workspace = *workspaces_.back();
  const ValueTimer timer(verifier_->contents(), contender.bound.loop, workspace,
                         clock_for(contents_, options_.clock));
  std::optional<double> gain;
  try {
    const Supervision::Scope scope(supervision_, contender.subject.implementation->name, true);
    gain = timer.gain_from_repeating(*contender.subject.fresh->variation);
  } catch (const std::exception&) {
    workspace.load(verifier_->contents().operands);  // It refuses those values, which is no fault.
  }
  if (!gain) return;
  mark_failed(
      rows_[contender.row],
      fmt::format("it remembers its answers: a call takes {:.1f} times as long on new values "
                  "as on the same ones again, and only the latter would be timed",
                  *gain));
  throw StartOver();
}

std::optional<double> Contest::take_turn(std::string_view implementation) {
  for (Contender& contender : contenders_) {
    if (contender.subject.implementation->name != implementation || has_failed(contender)) continue;
    try {
      const double seconds = lab::take_turn(timer_for(contender), contender.turn);
      if (contenders_.size() > 1) check_inputs(contender);
      return seconds / contender.turn.calls;
    } catch (const StartOver&) {
      run();
      break;
    }
  }
  return {};
}

void Contest::check_again() {
  try {
    for (Contender& contender : contenders_) {
      if (has_failed(contender)) continue;
      check_inputs(contender);
      check(contender);
    }
  } catch (const StartOver&) {
    run();
  }
}

std::vector<Row> Contest::rows() const {
  std::vector<Row> rows = rows_;
  for (const Contender& contender : contenders_) {
    if (!has_failed(contender)) rows[contender.row].warnings = contender.subject.warnings;
  }
  for (Row& row : rows) add_warnings(row);
  return rows;
}

std::vector<Row> measure(const Case& declared, const MeasureOptions& options) {
  Contest contest(declared, options);
  contest.run();
  return contest.rows();
}

}  // namespace ridgeline::lab
