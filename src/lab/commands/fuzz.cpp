#include "lab/commands/fuzz.h"

#include <algorithm>
#include <ostream>
#include <set>

#include "core/fail.h"
#include "core/nearest.h"
#include "lab/cases/contents.h"
#include "lab/hunting/sampling.h"
#include "lab/hunting/shrink.h"
#include "lab/results/text.h"
#include "lab/running/interrupt.h"
#include "lab/running/progress.h"
#include "lab/shell.h"

namespace ridgeline::lab {
namespace {

using Kind = Judgement::Kind;

bool is_finding(const Judgement& judgement) { return judgement.kind >= Kind::wrong; }

std::string headline(const Trial& trial, const std::string& implementation,
                     const Judgement& judgement) {
  return fmt::format("{}/{} is {}", trial.op, implementation,
                     judgement.kind == Kind::slow ? "slow" : "wrong");
}

class Hunt {
 public:
  Hunt(std::span<const Benchmark> targets, const FuzzRequest& request, std::ostream& out)
      : targets_(targets),
        request_(request),
        out_(out),
        examiner_(targets, request.hunt, request.isolation) {}

  int replay() {
    const Trial trial = parse_trial(targets_, request_.replay);
    const Outline outline = examiner_.outline(trial);
    int status = 0;
    throw_if_refused(outline.judgement);
    for (const std::string& implementation : outline.implementations) {
      const Judgement judgement = examiner_.examine(trial, implementation);
      throw_if_refused(judgement);
      if (is_finding(judgement)) status = 1;
      out_ << (is_finding(judgement) ? headline(trial, implementation, judgement) + ": " +
                                           printable(judgement.message)
                                     : fmt::format("{}/{} passes", trial.op, implementation))
           << "\n";
    }
    return status;
  }

  int search() {
    const InterruptScope interruptible;
    int done = 0;
    try {
      for (; done < request_.cases; ++done) run_trial(done);
    } catch (const Interrupted&) {
      progress_.clear();
      out_ << "Interrupted.\n";
    }
    progress_.clear();
    if (refusals_ == request_.cases) {
      fail<ValueError>("fuzz: no case could run; the first, {}", first_refusal_);
    }
    out_ << fmt::format("{} cases of seed {}: {} found\n", done, request_.seed, found_.size());
    if (refusals_ > 0)
      out_ << fmt::format("{} could not run; the first, {}\n", refusals_, first_refusal_);
    if (unchecked_ > 0)
      out_ << fmt::format("{} have no reference, so their results were not checked\n", unchecked_);
    if (done < request_.cases) return 128 + interrupting_signal();
    return found_.empty() ? 0 : 1;
  }

 private:
  static void throw_if_refused(const Judgement& judgement) {
    if (judgement.kind == Kind::refused) fail<ValueError>("--replay: {}", judgement.message);
  }

  void run_trial(int index) {
    Draw draw(request_.seed, index, request_.hunt.aim);
    Trial trial = draw.trial(targets_, request_.max_elements);
    progress_.show(index + 1, request_.cases, shell_command(to_words(trial)));
    const Outline outline = examiner_.outline(trial);
    if (outline.judgement.kind == Kind::refused) return note_refusal(trial, outline.judgement);
    if (!outline.checked) ++unchecked_;
    draw.add_layouts(trial, outline);
    for (const std::string& implementation : outline.implementations) {
      if (found_.contains({trial.op, implementation})) continue;
      const Judgement judgement = examiner_.examine(trial, implementation);
      if (judgement.kind == Kind::refused) return note_refusal(trial, judgement);
      if (is_finding(judgement)) report(index, trial, implementation, judgement);
    }
  }

  void note_refusal(const Trial& trial, const Judgement& judgement) {
    if (refusals_++ == 0)
      first_refusal_ = shell_command(to_words(trial)) + ": " + judgement.message;
  }

  void report(int index, const Trial& trial, const std::string& implementation,
              Judgement judgement) {
    found_.emplace(trial.op, implementation);
    progress_.clear();
    out_ << fmt::format("{} in case {}: {}\n", headline(trial, implementation, judgement), index,
                        shell_command(to_words(trial)))
         << std::flush;
    const Trial small = shrink(trial, [&](const Trial& simpler) {
      progress_.show(index + 1, request_.cases, "shrinking: " + shell_command(to_words(simpler)));
      const Judgement other = examiner_.examine(simpler, implementation);
      if (other.kind == judgement.kind) judgement = other;
      return other.kind == judgement.kind;
    });
    progress_.clear();
    out_ << fmt::format("  shrunk: {0}\n  fault:  {1}\n  replay: {2} --replay {0}\n\n",
                        shell_command(to_words(small)), printable(judgement.message),
                        request_.command_line)
         << std::flush;
  }

  std::span<const Benchmark> targets_;
  const FuzzRequest& request_;
  std::ostream& out_;
  Examiner examiner_;
  Progress progress_;
  std::set<std::pair<std::string, std::string>> found_;
  int refusals_ = 0;
  int unchecked_ = 0;
  std::string first_refusal_;
};

}  // namespace

std::vector<Benchmark> find_targets(std::span<const Benchmark> benchmarks, const std::string& name,
                                    std::vector<std::string> other_names) {
  std::vector<Benchmark> in_suite;
  std::vector<Benchmark> of_operator;
  for (const Benchmark& benchmark : benchmarks) {
    if (benchmark.configs.empty()) continue;
    if (suite_of(benchmark) == name) in_suite.push_back(benchmark);
    if (std::ranges::count(benchmark.operators, name) > 0) {
      of_operator.emplace_back(benchmark).operators = {name};
    }
    other_names.push_back(suite_of(benchmark));
    std::ranges::copy(benchmark.operators, std::back_inserter(other_names));
  }
  if (other_names.empty()) fail<ValueError>("this program has no benchmark");
  if (in_suite.empty() && of_operator.empty()) {
    fail<ValueError>("no suite or operator is named \"{}\"; {}", name,
                     core::suggest(name, other_names));
  }
  return in_suite.empty() ? of_operator : in_suite;
}

int run_fuzz(std::span<const Benchmark> targets, const FuzzRequest& request, std::ostream& out) {
  const auto takes_strides = [](const Benchmark& target) { return target.fuzz.strides; };
  if (request.hunt.aim == Aim::slow && std::ranges::none_of(targets, takes_strides)) {
    fail<ValueError>("fuzz: {} has no other layouts to try: its FuzzSpace does not allow strides",
                     suite_of(targets[0]));
  }
  Hunt hunt(targets, request, out);
  return request.replay.empty() ? hunt.search() : hunt.replay();
}

}  // namespace ridgeline::lab
