#include "lab/hunting/examiner.h"

#include <algorithm>

#include "core/fail.h"
#include "lab/cases/copies.h"
#include "lab/cases/verifier.h"
#include "lab/running/calls.h"
#include "lab/timing/threads.h"

// A request is an implementation, or "" for the outline, the number of the trial's words, those
// words, and the note and the cause of each death on fresh values. A reply is a judgement's
// kind and message. An outline follows it as triples: an operand's role, name and rank, or one of
// the two words below, a name and nothing.

namespace ridgeline::lab {
namespace {

using Kind = Judgement::Kind;

constexpr const char* implementation_entry = "implementation";
constexpr const char* checked_entry = "checked";

Message to_message(const Judgement& judgement) {
  return {std::to_string(static_cast<int>(judgement.kind)), judgement.message};
}

Judgement judgement_of(const Reply& reply) {
  if (!reply.death) return {static_cast<Kind>(std::stoi(reply.message[0])), reply.message[1]};
  if (reply.last_note.empty())
    return {Kind::refused, "the set-up or the reference " + *reply.death};
  return {Kind::wrong, *reply.death};
}

Message outline_of(const CaseContents& contents) {
  Message message = to_message({});
  for (std::size_t i = 0; i < contents.operands.size(); ++i) {
    const auto& [name, role] = contents.uses[i];
    message.insert(message.end(), {role == Role::input ? "read" : "written", name,
                                   std::to_string(contents.operands[i].dim())});
  }
  for (const Implementation& implementation : contents.implementations) {
    message.insert(message.end(), {implementation_entry, implementation.name, ""});
  }
  if (contents.is_checked()) message.insert(message.end(), {checked_entry, "", ""});
  return message;
}

void apply_layouts(const Trial& trial, CaseContents& contents) {
  for (const auto& [name, layout] : trial.layouts) {
    const auto use = std::ranges::find(contents.uses, name, &OperandUse::name);
    if (use == contents.uses.end()) fail<ValueError>("no operand is named {}", name);
    if (use->role != Role::input && std::ranges::count(layout.steps, 0) > 0) {
      fail<ValueError>("{} is written, so it cannot be broadcast", name);
    }
    Tensor& operand = contents.operands[use - contents.uses.begin()];
    operand = with_layout(operand, layout);
  }
}

Judgement judge_speed(const CaseContents& contents, const Implementation& implementation,
                      const std::vector<Tensor>& as_declared, const HuntOptions& options) {
  const auto on_copies = [&](Tensors operands) {
    return detail::Rotation{copy_operands(operands, 1, 0, contents.device()).copies};
  };
  std::array rotations = {on_copies(contents.operands), on_copies(as_declared)};
  std::vector<Timer> timers;
  timers.reserve(rotations.size());
  for (detail::Rotation& rotation : rotations) {
    timers.push_back(Timer::of_blocks(
        [&, loop = implementation.bind(rotation).loop](std::int64_t count) {
          return time_calls(contents, loop, rotation, count, options.clock);
        },
        {.num_threads = get_num_threads()}));
  }
  // Most layouts are cleared by a short look. The rest must still be slow in a longer one.
  double slowdown = 0;
  for (const int rounds : {3, 12}) {
    const auto times = time_interleaved(timers, {.rounds = rounds, .min_run_time = rounds * 5e-4});
    slowdown = times[0].median() / times[1].median();
    if (slowdown < options.slowdown) return {};
  }
  return {Kind::slow,
          fmt::format("{:.1f} times as long as with the operands as declared", slowdown)};
}

}  // namespace

Examiner::Examiner(std::span<const Benchmark> benchmarks, HuntOptions options, Isolation isolation)
    : benchmarks_(benchmarks),
      options_(options),
      worker_([this](const auto&... arguments) { return handle(arguments...); }, isolation) {}

Message Examiner::handle(const Message& request, const Announce& announce) const {
  Kind blame = Kind::refused;
  try {
    const ThreadCount threads(options_.threads == 0 ? get_num_threads() : options_.threads);
    const std::size_t words = std::stoul(request[1]);
    const Trial trial = parse_trial(benchmarks_, std::span(request).subspan(2, words));
    Case declared(trial.op, trial.config);
    declare(*trial.benchmark, declared);
    CaseContents& contents = CaseContents::of(declared);
    if (contents.skipped) return to_message({Kind::refused, *contents.skipped});
    const std::vector<Tensor> as_declared = contents.operands;
    apply_layouts(trial, contents);
    if (request[0].empty()) return outline_of(contents);

    const auto implementation =
        std::ranges::find(contents.implementations, request[0], &Implementation::name);
    if (implementation == contents.implementations.end()) return to_message({});
    const Supervision supervision(announce, std::span(request).subspan(2 + words));
    Verifier verifier(contents, supervision);
    blame = Kind::wrong;
    verifier.verify(*implementation);
    if (const auto death = supervision.unexplained_death(request[0]))
      return to_message({blame, *death});
    const Supervision::Scope scope(supervision, request[0], /*on_fresh_values=*/false);
    const bool timed = options_.aim == Aim::slow && !trial.layouts.empty();
    return to_message(timed ? judge_speed(contents, *implementation, as_declared, options_)
                            : Judgement{});
  } catch (const std::exception& error) {
    return to_message({blame, error.what()});
  }
}

Reply Examiner::ask(const Trial& trial, const std::string& implementation) {
  Message request = to_words(trial);
  request.insert(request.begin(), {implementation, std::to_string(request.size())});
  // Code that has died twice on fresh values gets no more of them, so this ends.
  for (;;) {
    Reply reply = worker_.ask(request);
    if (!reply.death || !Supervision::blames_fresh_values(reply.last_note)) return reply;
    request.insert(request.end(), {reply.last_note, *reply.death});
  }
}

Outline Examiner::outline(const Trial& trial) {
  const Reply reply = ask(trial, "");
  Outline outline{.judgement = judgement_of(reply)};
  for (std::size_t i = 2; i < reply.message.size(); i += 3) {
    const std::span entry(&reply.message[i], 3);
    if (entry[0] == checked_entry) {
      outline.checked = true;
    } else if (entry[0] == implementation_entry) {
      outline.implementations.push_back(entry[1]);
    } else {
      outline.operands.push_back({entry[1], std::stoi(entry[2]), entry[0] == "written"});
    }
  }
  return outline;
}

Judgement Examiner::examine(const Trial& trial, const std::string& implementation) {
  Judgement judgement = judgement_of(ask(trial, implementation));
  if (judgement.kind == Kind::wrong) worker_.retire();
  return judgement;
}

}  // namespace ridgeline::lab
