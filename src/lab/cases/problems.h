// The sets of values that a case's implementations are checked on. Each is made when first needed.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lab/cases/problem.h"
#include "lab/cases/supervision.h"
#include "lab/cases/variations.h"

namespace ridgeline::lab {

/// How a note ends if the lab's own fresh values do not serve.
inline constexpr std::string_view use_fresh_values = "give the case fresh_values to check more";

/// Values other than the declared ones, for which the right answer is another.
struct FreshProblem {
  Problem problem;
  std::optional<Variation> variation;  ///< absent if the author drew them
};

class Problems {
 public:
  /// Throws if the reference fails. `contents` has its operands on the CPU. Both must outlive this.
  Problems(const CaseContents& contents, const Supervision& supervision);

  const Problem& declared() const { return declared_; }
  /// The nth set of fresh values, from the most changed down, or null.
  const FreshProblem* fresh(std::size_t index);
  /// Null if so small a change leaves the answer as it is.
  const Problem* slightly_varied(Variation variation);

  /// What these values cannot show of any implementation.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::optional<Problem> problem_for(const std::function<std::vector<Tensor>()>& make_values) const;
  void note_unvaried_operands();

  const CaseContents& contents_;
  const Supervision& supervision_;
  Problem declared_;
  std::deque<FreshProblem> fresh_;
  std::size_t variations_tried_ = 0;
  std::map<Variation, std::optional<Problem>> slightly_varied_;
  std::vector<std::string> warnings_;
};

}  // namespace ridgeline::lab
