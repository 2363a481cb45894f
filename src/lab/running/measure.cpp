#include "lab/running/measure.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "lab/cases/contents.h"
#include "lab/cases/copies.h"
#include "lab/cases/verifier.h"
#include "lab/roof/roof.h"
#include "lab/timing/threads.h"
#include "lab/timing/time_loop.h"

namespace ridgeline::lab {
namespace {

// Timing calls one by one is slow, and the resets between them count towards no budget.
constexpr std::int64_t calls_between_resets = 10;

bool is_on_gpu(const CaseContents& contents) { return contents.device() != Device{}; }

bool times_single_calls(const CaseContents& contents) {
  return contents.before_each_call || is_on_gpu(contents);
}

/// An implementation that has passed its check.
struct Contender {
  const Implementation* implementation;
  Traffic traffic;
  Row* row;
};

/// Carries the news that a contender threw, and has been marked, out of the timing loop.
struct ContenderFailed {};

void mark_failed(Row& row, std::string message) {
  row.status = Status::failed;
  row.message = std::move(message);
}

/// Even a warm case gets a copy, since calls write to operands that are the user's.
detail::Rotation rotation_for(const CaseContents& contents, Traffic traffic, CacheState cache) {
  // A GPU's clock empties the cache itself.
  const std::vector<std::int64_t> order =
      rotation_order(traffic.working_set_bytes(), is_on_gpu(contents) ? CacheState::warm : cache);
  OperandCopies made = copy_operands(contents.operands, std::ssize(order), 0, contents.device());
  detail::Rotation rotation;
  for (const std::int64_t i : order) rotation.copies.push_back(std::move(made.copies[i]));
  return rotation;
}

class Contest {
 public:
  Contest(const CaseContents& contents, const MeasureOptions& options,
          const Supervision& supervision)
      : contents_(contents), options_(options), supervision_(supervision) {}

  /// Throws ContenderFailed.
  void run(std::span<const Contender> contenders) {
    // Right implementations have the same results, but one may return a view where another copies.
    const Traffic traffic = std::ranges::max(contenders, {}, [](const Contender& c) {
                              return c.traffic.bytes();
                            }).traffic;
    rotation_ = rotation_for(contents_, traffic, options_.cache);
    std::vector<Timer> timers;
    for (const Contender& contender : contenders) timers.push_back(timer_for(contender));
    if (options_.roof && traffic.bytes() > 0) {
      std::ranges::move(is_on_gpu(contents_)
                            ? gpu_roof_timers(traffic, contents_.device())
                            : roof_timers(traffic, get_num_threads(), options_.cache),
                        std::back_inserter(timers));
    }

    RoundOptions timing = options_.timing;
    if (times_single_calls(contents_) && timing.iterations == 0)
      timing.iterations = calls_between_resets;
    const std::vector<Measurement> measured = time_interleaved(timers, timing);
    const double roof = roof_from(traffic, std::span(measured).subspan(contenders.size()));
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      Row& row = *contenders[i].row;
      row.iterations = measured[i].number_per_run;
      row.times = measured[i].times();
      if (contenders[i].traffic == traffic) row.roof_bytes_per_second = roof;
    }
  }

 private:
  template <class Body>
  auto on_behalf_of(const Contender& contender, const Body& body) const {
    supervision_.announce(contender.implementation->name);
    try {
      auto result = body();
      supervision_.announce("");
      return result;
    } catch (const std::exception& error) {
      supervision_.announce("");
      mark_failed(*contender.row, fmt::format("while timed: {}", error.what()));
      throw ContenderFailed();
    }
  }

  Timer timer_for(const Contender& contender) {
    const Loop loop = on_behalf_of(contender, [&] {
      Loop bound = contender.implementation->bind(rotation_);
      // The first pass allocates each copy's results.
      if (rotation_.copies.size() > 1)
        time_calls(contents_, bound, rotation_, std::ssize(rotation_.copies), options_.clock);
      return bound;
    });
    return Timer::of_blocks(
        [this, loop, &contender](std::int64_t count) {
          return on_behalf_of(contender, [&] {
            return time_calls(contents_, loop, rotation_, count, options_.clock);
          });
        },
        {.num_threads = get_num_threads()});
  }

  const CaseContents& contents_;
  const MeasureOptions& options_;
  const Supervision& supervision_;
  detail::Rotation rotation_;
};

/// Fills in a row for each implementation, and returns those that passed.
std::vector<Contender> verify_all(const CaseContents& contents, const Verifier& verifier,
                                  const Supervision& supervision, std::vector<Row>& rows) {
  std::vector<Contender> contenders;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Implementation& implementation = contents.implementations[i];
    Row& row = rows[i];
    row.implementation = implementation.name;
    if (supervision.excluded.contains(implementation.name)) {
      mark_failed(row, supervision.excluded.at(implementation.name));
      continue;
    }
    supervision.announce(implementation.name);
    try {
      const auto [traffic, elements] = verifier.verify(implementation);
      row.status = verifier.checks_results() ? Status::verified : Status::unverified;
      row.bytes_read = traffic.bytes_read;
      row.bytes_written = traffic.bytes_written;
      row.working_set_bytes = traffic.working_set_bytes();
      row.elements = elements;
      row.flops = contents.flops;
      contenders.push_back({&implementation, traffic, &row});
    } catch (const std::exception& error) {
      mark_failed(row, error.what());
    }
    supervision.announce("");
  }
  return contenders;
}

}  // namespace

double time_calls(const CaseContents& contents, const Loop& loop, const detail::Rotation& rotation,
                  std::int64_t count, Clock* clock) {
  if (is_on_gpu(contents)) clock = &gpu_clock(contents.device());
  if (clock == nullptr) clock = &wall_clock();
  const std::int64_t at_once = times_single_calls(contents) ? 1 : count;
  return time_loop(*clock, count, at_once, loop, [&] {
    if (contents.before_each_call) contents.before_each_call(rotation.copies[rotation.next]);
  });
}

Row row_for(const std::string& op, const Config& config, const MeasureOptions& options) {
  Row row{.op = op,
          .name = case_name(op, config),
          .tag = config.tag,
          .cache = options.cache,
          .threads = options.threads == 0 ? get_num_threads() : options.threads};
  for (const auto& [name, value] : config.attributes)
    row.attributes.emplace_back(name, to_string(value));
  return row;
}

bool is_above_roof(const Row& row) { return row.fraction_of_roof() > 1.2; }

void add_warnings(Row& row) {
  if (!row.timed()) return;
  row.warnings.clear();
  const std::string noise = Measurement{.raw_times = row.times}.warning();
  if (!noise.empty()) row.warnings.push_back(noise);
  if (is_above_roof(row)) {
    row.warnings.push_back(fmt::format("{:.0f}% of the roof: it may not move the bytes counted",
                                       100 * row.fraction_of_roof()));
  }
}

std::vector<Row> measure(const Case& declared, const MeasureOptions& options,
                         const Supervision& supervision) {
  const CaseContents& contents = CaseContents::of(declared);
  Row whole_case = row_for(contents.op, contents.config, options);
  if (is_on_gpu(contents)) whole_case.cache = CacheState::cold;
  if (contents.skipped) {
    whole_case.status = Status::skipped;
    whole_case.message = *contents.skipped;
    return {whole_case};
  }
  if (contents.implementations.empty()) {
    mark_failed(whole_case, "the case declares no implementation");
    return {whole_case};
  }

  const ThreadCount threads(whole_case.threads);
  std::optional<Verifier> verifier;
  try {
    verifier.emplace(contents);
  } catch (const std::exception& error) {
    mark_failed(whole_case, fmt::format("the reference failed: {}", error.what()));
    return {whole_case};
  }
  std::vector<Row> rows(contents.implementations.size(), whole_case);
  std::vector<Contender> contenders = verify_all(contents, *verifier, supervision, rows);
  verifier.reset();

  while (!contenders.empty()) {
    try {
      Contest(contents, options, supervision).run(contenders);
      // The likeliest cause is that a disturbance misled the search for the fastest probe.
      const auto beats_roof = [](const Row& row) { return row.fraction_of_roof() > 1.05; };
      if (std::ranges::any_of(rows, beats_roof))
        Contest(contents, options, supervision).run(contenders);
      break;
    } catch (const ContenderFailed&) {
      std::erase_if(contenders, [](const Contender& c) { return c.row->status == Status::failed; });
    }
  }
  for (Row& row : rows) add_warnings(row);
  return rows;
}

std::vector<Row> measure(const Case& declared, const MeasureOptions& options) {
  return measure(declared, options, {});
}

}  // namespace ridgeline::lab
