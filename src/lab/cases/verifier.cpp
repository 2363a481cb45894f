#include "lab/cases/verifier.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/transfer.h"
#include "lab/cases/copies.h"
#include "lab/cases/glimpses.h"
#include "lab/timing/threads.h"
#include "ridgeline/cuda.h"

namespace ridgeline::lab {
namespace {

using detail::Bound;
using detail::Result;

constexpr std::array<std::int64_t, 1> one_copy = {0};

/// A fault that no choice of values excuses.
struct Misconduct : std::runtime_error {
  using runtime_error::runtime_error;
};

Returned on_host(Returned results) {
  for (Result& result : results) result.tensor = core::on_host(result.tensor);
  return results;
}

/// Spoils the new memory of two calls' results, since a third call may get it and leave it as it
/// is. Both are still held, so memory that came twice is the user's, and no new allocation.
void spoil_new_memory(const Returned& first, const Returned& second, Tensors operands) {
  if (first.size() != second.size()) return;
  const auto is_new = [&](const Tensor& tensor, const Returned& others) {
    const auto is_it = [&](const Result& other) {
      return overlaps_any(tensor, {&other.tensor, 1});
    };
    return !overlaps_any(tensor, operands) && std::ranges::none_of(others, is_it) &&
           !is_seen_by_others(tensor);
  };
  for (std::size_t i = 0; i < second.size(); ++i) {
    if (!is_new(second[i].tensor, first)) continue;
    if (is_new(first[i].tensor, second)) invert(first[i].tensor);
    invert(second[i].tensor);
  }
}

CaseContents with_operands_on_host(CaseContents contents) {
  if (contents.device() != Device{}) contents.operands = host_copy(contents.operands);
  return contents;
}

void count_work(const CaseContents& contents, Tensors operands, const Returned& results,
                Subject& subject) {
  std::vector<Tensor> written = contents.written(operands);
  const std::size_t written_operands = written.size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [tensor, is_number] = results[i];
    if (is_number) continue;
    subject.elements = std::max(subject.elements, tensor.numel());
    // A view costs nothing.
    if (i >= written_operands && !overlaps_any(tensor, operands)) written.push_back(tensor);
  }
  subject.traffic = contents.traffic.value_or(count_traffic(contents.read(operands), written));
  if (!std::ranges::all_of(results, &Result::is_number)) return;
  for (const Tensor& operand : operands)
    subject.elements = std::max(subject.elements, operand.numel());
}

}  // namespace

Verifier::Verifier(const CaseContents& contents, const Supervision& supervision)
    : device_(contents.device()),
      contents_(with_operands_on_host(contents)),
      supervision_(supervision),
      problems_(contents_, supervision) {}

/// The results stay on the device. Throws Misconduct, or whatever the implementation throws.
Returned Verifier::call(const Subject& subject, const Bound& bound, const Workspace& workspace,
                        Tensors values, std::optional<Poison> pattern) const {
  workspace.load(values);
  if (pattern) workspace.poison_outputs(*pattern);
  // A library that an earlier call has loaded gets the case's threads too.
  const ThreadCount threads(get_num_threads());
  const Supervision::Scope scope(supervision_, subject.implementation->name,
                                 values.data() != problems_.declared().operands().data());
  const Returned results =
      results_of(contents_, workspace.operands(), bound.once(workspace.checked_copy()));
  const std::vector<std::byte> at_return = glimpse_of(results);
  for (const auto& [tensor, is_number] : results) {
    if (!is_number && tensor.device() != device_ && device_ != Device{})
      throw Misconduct(
          fmt::format("a result is on {}, not {}", name(tensor.device()), name(device_)));
  }
  if (device_ != Device{}) cuda::synchronize(device_);
  wait_for_idle_threads();
  if (glimpse_of(results) != at_return) {
    throw Misconduct(
        "a result changed after the call had returned, so some of its work is not timed; it must "
        "wait for its threads or streams");
  }
  try {
    workspace.check_inputs(values);
  } catch (const RuntimeError& error) {
    throw Misconduct(error.what());
  }
  return results;
}

Returned Verifier::call_on_declared(const Subject& subject, const Bound& bound,
                                    const Workspace& workspace, Poison pattern) const {
  Returned results = call(subject, bound, workspace, problems_.declared().operands(), pattern);
  const Supervision::Scope scope(supervision_, subject.implementation->name, false);
  const Returned seen = on_host(results);
  const std::optional<std::string> fault = problems_.declared().fault_in(seen);
  if (!fault) return results;
  if (subject.fresh != nullptr &&
      problems_.declared().are_answers_to(subject.fresh->problem, seen)) {
    throw Misconduct(fmt::format(
        "it remembers an answer: when its inputs change, it gives an earlier call's ({})", *fault));
  }
  throw RuntimeError(*fault);
}

Verifier::Attempt Verifier::attempt(const Subject& subject, const Bound& bound,
                                    const Workspace& workspace, const Problem& problem,
                                    std::optional<Poison> pattern) const {
  Attempt made;
  try {
    made.results = call(subject, bound, workspace, problem.operands(), pattern);
  } catch (const Misconduct&) {
    throw;
  } catch (const std::exception& error) {
    return {.fault = error.what()};
  }
  const Supervision::Scope scope(supervision_, subject.implementation->name, true);
  const Returned seen = on_host(made.results);
  made.fault = problem.fault_in(seen);
  made.is_stale = made.fault && problem.are_answers_to(problems_.declared(), seen);
  return made;
}

Verifier::Attempt Verifier::attempt_prepared_anew(const Subject& subject,
                                                  const Problem& problem) const {
  Workspace workspace(contents_, device_, one_copy, margin_bytes);
  workspace.load(problem.operands());
  const Supervision::Scope scope(supervision_, subject.implementation->name, true);
  try {
    const Bound bound = subject.implementation->bind(workspace.rotation());
    return attempt(subject, bound, workspace, problem, Poison::nan);
  } catch (const std::exception& error) {
    return {.fault = error.what()};
  }
}

/// For an implementation that is right on the declared values, and was wrong on the first fresh
/// ones. That is its fault only if the values are not to blame.
void Verifier::explain(Subject& subject, const Bound& bound, const Workspace& workspace,
                       const Attempt& first) {
  for (std::size_t index = 0; const FreshProblem* fresh = problems_.fresh(index); ++index) {
    if (!attempt(subject, bound, workspace, fresh->problem, Poison::nan).fault) {
      if (index == 0) {
        fail<RuntimeError>("its first call was wrong and a later one right, on the same values: {}",
                           *first.fault);
      }
      subject.fresh = fresh;
      return;
    }
    if (subject.implementation->is_prepared &&
        !attempt_prepared_anew(subject, fresh->problem).fault) {
      subject.fresh = fresh;
      subject.copies_inputs = true;
      return;
    }
  }
  if (first.is_stale) {
    fail<RuntimeError>(
        "a result stays as it was when the inputs change, so it remembers an answer or reads other "
        "arrays than it is given ({})",
        *first.fault);
  }
  if (contents_.fresh_values) fail<RuntimeError>("on fresh values: {}", *first.fault);
  const Returned answer = on_host(call_on_declared(subject, bound, workspace, Poison::nan));
  const Supervision::Scope scope(supervision_, "", /*on_fresh_values=*/true);
  if (!problems_.fresh(0)->problem.fault_in(answer)) {
    subject.warnings.emplace_back(
        "only the declared values are checked, since the checker does not follow its operands");
    return;
  }
  subject.is_verified = false;
  subject.warnings.push_back(fmt::format("it is right on the declared values alone ({}); {}",
                                         *first.fault, use_fresh_values));
}

/// Gives one operand at a time its fresh values. A kernel that keeps answers under the other
/// operands then has a wrong one for the declared values. The results may be anything, and are not
/// judged.
void Verifier::mislead(const Subject& subject, const Bound& bound,
                       const Workspace& workspace) const {
  const Tensors declared = problems_.declared().operands();
  const Tensors fresh = subject.fresh->problem.operands();
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    // Integers may be indices into another operand, which would then have to change with them.
    if (contents_.uses[i].role == Role::input && is_floating_point(fresh[i].dtype()) &&
        !have_same_bytes(fresh[i], declared[i]))
      changed.push_back(i);
  }
  if (changed.size() < 2 || !subject.fresh->variation) return;
  for (const std::size_t i : changed) {
    const std::vector<Tensor> mixed = host_copy(declared);
    core::plain_copy(mixed[i], fresh[i]);
    try {
      call(subject, bound, workspace, mixed, std::nullopt);
    } catch (const Misconduct&) {
      throw;
    } catch (const std::exception&) {
      continue;
    }
  }
}

/// After a first call on fresh values. Only a prepared call may keep something of that one, such as
/// weights that it has packed, and it is then prepared again.
Returned Verifier::first_call_on_declared(Subject& subject, Bound& bound,
                                          Workspace& workspace) const {
  if (subject.fresh == nullptr) return call_on_declared(subject, bound, workspace, Poison::large);
  mislead(subject, bound, workspace);
  try {
    return call_on_declared(subject, bound, workspace, Poison::large);
  } catch (const Misconduct&) {
    throw;
  } catch (const std::exception& error) {
    // The first call may have passed by the wider tolerance alone, or by the other poison.
    const std::string_view fault = error.what();
    if (fault.ends_with(small_errors) || fault.ends_with(unwritten_elements)) throw;
    if (!subject.implementation->is_prepared) {
      fail<RuntimeError>(
          "{}; its first call, on other values, was right, so it may keep something of earlier "
          "calls",
          error.what());
    }
  }
  workspace.load(problems_.declared().operands());
  bound = subject.implementation->bind(workspace.rotation());
  subject.copies_inputs = true;
  return call_on_declared(subject, bound, workspace, Poison::large);
}

Subject Verifier::verify(const Implementation& implementation) {
  Subject subject{.implementation = &implementation,
                  .is_verified = contents_.is_checked(),
                  .warnings = problems_.warnings()};
  if (const std::string types = contents_.unread_types(); !types.empty()) {
    subject.is_verified = false;
    subject.warnings.push_back(fmt::format(
        "what the reference returns as {} is not compared; return arrays and numbers", types));
  }
  const FreshProblem* fresh = problems_.fresh(0);
  if (const auto death = supervision_.death_by_fresh_values(implementation.name)) {
    if (contents_.fresh_values) throw RuntimeError(*death);
    fresh = nullptr;
    subject.is_verified = false;
    subject.warnings.push_back(fmt::format("on fresh values it {}; {}", *death, use_fresh_values));
  }
  Workspace& workspace = *abandoned_.emplace_back(
      std::make_unique<Workspace>(contents_, device_, one_copy, margin_bytes));
  const Supervision::Scope scope(supervision_, implementation.name, false);
  Bound bound = implementation.bind(workspace.rotation());

  Attempt first = fresh != nullptr
                      ? attempt(subject, bound, workspace, fresh->problem, Poison::nan)
                      : Attempt{call_on_declared(subject, bound, workspace, Poison::nan)};
  if (!first.fault) subject.fresh = fresh;
  Returned second = first_call_on_declared(subject, bound, workspace);
  count_work(contents_, workspace.operands(), second, subject);
  if (contents_.is_checked()) {
    spoil_new_memory(first.results, second, workspace.operands());
    first.results.clear();
    second.clear();
    call_on_declared(subject, bound, workspace, Poison::nan);
  }
  workspace.check_surroundings();
  if (first.fault) explain(subject, bound, workspace, first);
  if (subject.copies_inputs) {
    subject.warnings.emplace_back(
        "it takes some of its inputs only when it is prepared, so whatever it does with them then "
        "is not timed");
  }
  abandoned_.pop_back();
  return subject;
}

void Verifier::verify_again(const Subject& subject, const Bound& bound, const Workspace& workspace,
                            int serial) {
  if (!contents_.is_checked()) return;
  const bool is_even = serial % 2 == 0;
  const Problem* fresh = subject.fresh != nullptr ? &subject.fresh->problem : nullptr;
  if (is_even && subject.takes_rearranged_values()) {
    if (const Problem* slight = problems_.slightly_varied(*subject.fresh->variation))
      fresh = slight;
  }
  call_on_declared(subject, bound, workspace, is_even ? Poison::large : Poison::nan);
  if (fresh == nullptr || subject.copies_inputs) return;

  const Attempt made = attempt(subject, bound, workspace, *fresh, std::nullopt);
  workspace.load(problems_.declared().operands());
  if (made.is_stale) {
    fail<RuntimeError>(
        "a result stays as it was when the inputs change, so it skips work that seems done ({})",
        *made.fault);
  }
  if (made.fault && fresh == &subject.fresh->problem) throw RuntimeError(*made.fault);
}

void Verifier::verify_briefly(const Bound& bound, Workspace& workspace, std::int64_t calls) const {
  // What is right for an updated operand changes from call to call.
  const Tensors operands = workspace.operands();
  if (!contents_.reference || device_ != Device{} ||
      contents_.separate_outputs(operands).size() != contents_.written(operands).size()) {
    return;
  }
  watch_outputs(contents_, problems_.declared().answer(), bound.loop, workspace.rotation(), calls);
}

}  // namespace ridgeline::lab
