#include "lab/cases/problems.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lab/cases/copies.h"

namespace ridgeline::lab {
namespace {

/// Fresh values test whether a kernel reads them, and not its accuracy, which is partly luck.
constexpr double fresh_slack = 4;

/// From the most changed down. The last is tried only if no other changes the answer.
constexpr std::array<Variation, 5> variations = {{{true, Shrinking::floats, /*recounts=*/true},
                                                  {true, Shrinking::floats},
                                                  {true, Shrinking::none},
                                                  {false, Shrinking::floats},
                                                  {true, Shrinking::anything}}};

}  // namespace

Problems::Problems(const CaseContents& contents, const Supervision& supervision)
    : contents_(contents), supervision_(supervision), declared_(contents, contents.operands, 1) {
  if (const auto weakness = declared_.weakness()) warnings_.push_back(*weakness);
  if (!contents.is_checked()) {
    variations_tried_ = variations.size();
  } else if (contents.fresh_values) {
    variations_tried_ = variations.size();
    std::vector<Tensor> values = host_copy(contents.operands);
    contents.fresh_values(values);
    fresh_.push_back({Problem(contents, std::move(values), fresh_slack), {}});
  } else if (const auto death = supervision.death_by_fresh_values("")) {
    variations_tried_ = variations.size();
    warnings_.push_back(fmt::format("on values other than the declared ones, the reference {}; {}",
                                    *death, use_fresh_values));
  } else {
    const Supervision::Scope scope(supervision, "", /*on_fresh_values=*/true);
    declared_.require_some_effect();
    note_unvaried_operands();
  }
}

void Problems::note_unvaried_operands() {
  const FreshProblem* const first = fresh(0);
  const auto has_elements = [](const Tensor& operand) { return operand.numel() > 0; };
  if (first == nullptr && std::ranges::any_of(contents_.read(contents_.operands), has_elements)) {
    warnings_.push_back(
        fmt::format("the lab found no other values with another answer, so a kernel that remembers "
                    "one would pass; {}",
                    use_fresh_values));
  }
  if (first == nullptr || first->variation->shrinking == Shrinking::anything) return;
  for (std::size_t i = 0; i < contents_.operands.size(); ++i) {
    const Tensor& operand = contents_.operands[i];
    const auto& [name, role] = contents_.uses[i];
    if (role != Role::input || operand.numel() < 2 ||
        !have_same_bytes(operand, first->problem.operands()[i])) {
      continue;
    }
    warnings_.push_back(
        is_constant(operand)
            ? fmt::format(
                  "{} has one value throughout, so a kernel that does not read it would pass", name)
            : fmt::format(
                  "{} is the same in all checks, so a kernel that remembers it would pass; {}",
                  name, use_fresh_values));
  }
}

std::optional<Problem> Problems::problem_for(
    const std::function<std::vector<Tensor>()>& make_values) const {
  const Supervision::Scope scope(supervision_, "", /*on_fresh_values=*/true);
  try {
    std::vector<Tensor> values = make_values();
    const auto repeats = [&](const Problem& other) {
      return std::ranges::equal(contents_.read(values), contents_.read(other.operands()),
                                have_same_bytes);
    };
    if (repeats(declared_) || std::ranges::any_of(fresh_, repeats, &FreshProblem::problem))
      return {};
    Problem problem(contents_, std::move(values), fresh_slack);
    if (!contents_.reference || !problem.has_same_answer(declared_)) return problem;
  } catch (const std::exception&) {
    return {};  // The reference refuses them, so they are outside its domain.
  }
  return {};
}

const FreshProblem* Problems::fresh(std::size_t index) {
  while (index >= fresh_.size() && variations_tried_ < variations.size()) {
    const Variation variation = variations[variations_tried_++];
    if (variation.shrinking == Shrinking::anything && !fresh_.empty()) break;
    if (auto problem = problem_for([&] { return varied(contents_, variation); }))
      fresh_.push_back({std::move(*problem), variation});
  }
  return index < fresh_.size() ? &fresh_[index] : nullptr;
}

const Problem* Problems::slightly_varied(Variation variation) {
  if (!slightly_varied_.contains(variation)) {
    slightly_varied_.emplace(
        variation, problem_for([&] { return lab::slightly_varied(contents_, variation, 0); }));
  }
  const std::optional<Problem>& problem = slightly_varied_.at(variation);
  return problem ? &*problem : nullptr;
}

}  // namespace ridgeline::lab
