#include "lab/compare/side.h"

#include <sched.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cmath>
#include <random>
#include <sstream>

#include "core/fail.h"
#include "core/parse.h"
#include "lab/results/notes.h"
#include "lab/results/text.h"
#include "lab/running/rows.h"

// The greeting is the protocol's version, results JSON with a row for each case and setting, the
// path of each format of output, and the paths of the inputs. The requests are these:
//
//   open, a row's index, and the note and cause of each death    gives results JSON
//   turn, an implementation and a processor                      gives the seconds, or nothing
//   close                                                        gives results JSON

namespace ridgeline::lab {
namespace {

constexpr const char* protocol_version = "1";
/// A short --timeout is meant for the cases, and importing a large library takes longer.
constexpr double least_seconds_to_start = 60;
constexpr std::array formats = {Format::json, Format::csv, Format::markdown, Format::html};

/// Processors differ in speed from moment to moment, so both sides of a round use the same one.
/// The thread is not bound there, since the threads that it starts would be too.
void move_to(int processor) {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || processor < 0 ||
      !CPU_ISSET(processor, &allowed) || sched_getcpu() == processor) {
    return;
  }
  cpu_set_t one{};
  CPU_SET(processor, &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

/// Blocks of random sizes with random holes between them, which move later allocations for as long
/// as they are held. A command's words and environment would otherwise give its arrays one
/// alignment in all its processes, and that can be worth 5%.
std::vector<std::unique_ptr<std::byte[]>> heap_padding() {
  std::mt19937 random(std::random_device{}());
  std::uniform_real_distribution<double> octaves(4, 17);
  std::vector<std::unique_ptr<std::byte[]>> blocks(256);
  for (auto& block : blocks)
    block = std::make_unique_for_overwrite<std::byte[]>(std::lround(std::exp2(octaves(random))));
  std::erase_if(blocks, [&](const auto& /*block*/) { return random() % 2 == 0; });
  return blocks;
}

class TurnServer {
 public:
  TurnServer(std::span<const SelectedCase> cases, SweepOptions sweep)
      : cases_(cases), sweep_(std::move(sweep)) {
    // One round finds the size of a turn, and makes every kind of check.
    sweep_.runs = sweep_.measure.timing.rounds;
    sweep_.measure.roof = false;
  }

  std::vector<Row> list() const {
    std::vector<Row> rows;
    for (const SelectedCase& one : cases_) {
      for (std::size_t setting = 0; setting < sweep_.settings(); ++setting)
        rows.push_back(
            placed(row_for(*one.op, *one.config, sweep_.options_for(one, setting)), one));
    }
    return rows;
  }

  Message handle(const Message& request, const Announce& announce) {
    const auto padding = heap_padding();
    Message reply = request[0] == "open"   ? open(request, announce)
                    : request[0] == "turn" ? take_turn(request)
                                           : close();
    wait_for_idle_threads();  // They would slow the other side's turn.
    return reply;
  }

 private:
  Message open(const Message& request, const Announce& announce) {
    const std::size_t index = std::stoul(request[1]);
    open_ = &cases_[index / sweep_.settings()];
    contest_.reset();
    contest_ = open_case(*open_, sweep_.options_for(*open_, index % sweep_.settings()),
                         sweep_.implementations, {announce, std::span(request).subspan(2)});
    contest_->run();
    return rows();
  }

  Message take_turn(const Message& request) const {
    move_to(std::stoi(request[2]));
    const std::optional<double> seconds = contest_->take_turn(request[1]);
    return seconds ? Message{fmt::format("{}", *seconds)} : Message();
  }

  Message close() {
    contest_->check_again();
    Message reply = rows();
    contest_.reset();
    return reply;
  }

  Message rows() const {
    Results results;
    for (Row& row : contest_->rows()) {
      row.times.clear();
      results.rows.push_back(placed(std::move(row), *open_));
    }
    return {render(results, Format::json)};
  }

  std::span<const SelectedCase> cases_;
  SweepOptions sweep_;
  const SelectedCase* open_ = nullptr;
  std::unique_ptr<Contest> contest_;
};

/// The last few lines, each indented on a line of its own.
std::string quoted(const std::string& errors) {
  std::vector<std::string> lines;
  std::istringstream stream(boost::trim_copy(errors));
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::string text;
  for (const std::string& line : std::span(lines).last(std::min<std::size_t>(lines.size(), 5)))
    text += "\n  " + printable(line);
  return text;
}

}  // namespace

void serve_turns(std::span<const SelectedCase> cases, const SweepOptions& sweep, Results results,
                 const OutputPaths& outputs, std::span<const std::string> inputs) {
  TurnServer server(cases, sweep);
  results.rows = server.list();
  Message greeting = {protocol_version, render(results, Format::json)};
  for (const Format format : formats) {
    const bool is_wanted = outputs.contains(format) && !outputs.at(format).empty();
    greeting.push_back(is_wanted ? std::filesystem::absolute(outputs.at(format)).native() : "");
  }
  for (const std::string& input : inputs) {
    std::error_code absent;
    greeting.push_back(std::filesystem::canonical(input, absent));
  }
  serve(compared_variable, greeting, [&](const Message& request, const Announce& announce) {
    return server.handle(request, announce);
  });
}

void Side::restart() {
  process_.reset();
  process_ = std::make_unique<Process>(command_);
  has_greeted_ = false;
}

void Side::await_greeting() {
  if (!process_) restart();
  if (std::exchange(has_greeted_, true)) return;
  const Reply reply = process_->receive(std::max(timeout_, least_seconds_to_start));
  if (reply.death && !names_.empty()) {
    fail<RuntimeError>("\"{}\" {} as it started again{}", printable(command_), *reply.death,
                       quoted(process_->last_errors()));
  }
  if (reply.death) {
    fail<ValueError>(
        "\"{}\" {} before it offered any case; it must run a lab program's bench, from a "
        "Ridgeline that has compare --run{}{}",
        printable(command_), *reply.death,
        reply.death->starts_with(timed_out) ? ", and start within --timeout" : "",
        quoted(process_->last_errors()));
  }
  if (reply.message.at(0) != protocol_version) {
    fail<ValueError>("\"{}\" is from a Ridgeline that compares in another way: use its own compare",
                     printable(command_));
  }
  Results described = parse_results(reply.message.at(1));
  const std::vector<Row> rows = std::exchange(described.rows, {});
  if (!names_.empty()) {
    if (std::ranges::equal(rows, names_, {}, &Row::full_name)) return;
    fail<ValueError>("\"{}\" declares other cases each time that it starts", printable(command_));
  }
  described_ = std::move(described);
  // The program knows its own words, and not what the shell did before them.
  for (auto& [name, value] : described_.notes) {
    if (name == command_note) value = command_;
  }
  for (const Row& row : rows) {
    cases_[row.full_name()] = {row, names_.size()};
    names_.push_back(row.full_name());
  }
  for (std::size_t i = 0; i < formats.size(); ++i) outputs_[formats[i]] = reply.message.at(2 + i);
  inputs_.assign(reply.message.begin() + 2 + formats.size(), reply.message.end());
}

Message Side::ask(const Message& request) {
  await_greeting();
  process_->send(request);
  Reply reply = process_->receive(timeout_);
  if (!reply.death) return std::move(reply.message);
  process_.reset();
  if (reply.last_note.empty()) {
    mark_failed(open_->whole, *reply.death + ", outside any implementation");
  } else {
    open_->deaths.insert(open_->deaths.end(), {reply.last_note, *reply.death});
  }
  throw Died();
}

std::vector<Row> Side::open(const std::string& name) {
  open_ = &cases_.at(name);
  turns_.clear();
  if (open_->whole.failed()) return {open_->whole};
  Message request = {"open", std::to_string(open_->index)};
  request.insert(request.end(), open_->deaths.begin(), open_->deaths.end());
  return parse_results(ask(request).at(0)).rows;
}

std::optional<double> Side::take_turn(const std::string& implementation, int processor) {
  const Message reply = ask({"turn", implementation, std::to_string(processor)});
  if (reply.empty()) return {};
  return turns_[implementation].emplace_back(core::parse<double>(reply[0]).value());
}

std::vector<Row> Side::close() {
  if (open_->whole.failed()) return {open_->whole};
  std::vector<Row> rows = parse_results(ask({"close"}).at(0)).rows;
  for (Row& row : rows) {
    if (!row.failed()) row.times = turns_[row.implementation];
    add_warnings(row);
  }
  // A wrong implementation may have damaged the process's memory.
  const auto is_new_failure = [&](const Row& row) {
    const auto known = std::ranges::find(open_->rows, row.implementation, &Row::implementation);
    return row.failed() && (known == open_->rows.end() || !known->failed());
  };
  if (std::ranges::any_of(rows, is_new_failure)) process_.reset();
  return rows;
}

void Side::keep(const std::string& name, std::vector<Row> rows) {
  std::vector<Row>& kept = cases_.at(name).rows;
  if (rows.at(0).failed() && rows[0].implementation.empty() && !kept.empty()) {
    // The case has failed as a whole, which ends each of the rows that it had.
    for (Row& row : kept) mark_failed(row, rows[0].message);
  } else {
    pool(kept, std::move(rows));
  }
}

Results Side::results() const {
  Results results = described_;
  for (const std::string& name : names_)
    std::ranges::copy(cases_.at(name).rows, std::back_inserter(results.rows));
  return results;
}

}  // namespace ridgeline::lab
