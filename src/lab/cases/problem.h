// One set of values for a case's operands, and what is right for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lab/cases/contents.h"
#include "lab/cases/poison.h"

namespace ridgeline::lab {

using detail::Returned;

/// The operands that the call writes, then whatever else it has returned.
Returned results_of(const CaseContents& contents, Tensors operands, Returned returned);

/// How `fault_in` ends its message for results that are nearly right, and for those that hold
/// poison.
inline constexpr std::string_view small_errors =
    "; the errors are small, as from less precise arithmetic, here or in the reference, or a small "
    "term that is wrong";
inline constexpr std::string_view unwritten_elements =
    "; it leaves these unwritten, reads them first, or has not finished when it returns";

/// All its tensors, and the results given to it, are on the CPU.
class Problem {
 public:
  /// Runs the reference, if there is one, and throws if that fails or leaves an output unwritten.
  /// Results may be off by `slack` times the tolerance. `contents` must outlive the problem.
  Problem(const CaseContents& contents, std::vector<Tensor> operands, double slack);

  Tensors operands() const { return operands_; }
  /// The reference's results, or none if there is only a checker.
  Returned answer() const;

  /// What is wrong with the results and what that suggests, or nothing if they are right.
  std::optional<std::string> fault_in(const Returned& results) const;

  /// Whether results that are wrong here are what `other` asks for, wherever they are wrong.
  bool are_answers_to(const Problem& other, const Returned& results) const;

  /// Whether the reference's answer to `other` passes here.
  bool has_same_answer(const Problem& other) const;

  /// Throws if the reference leaves everything as it is, whatever the values.
  void require_some_effect() const;

  /// Why a lazy implementation would pass too, or nothing.
  std::optional<std::string> weakness() const;

 private:
  struct Expected {
    detail::Result result;
    Tensor returned;                       ///< the memory that the reference gave
    std::optional<Tolerance> tolerance{};  ///< once it has been needed
    bool allows_for_rounding = false;
  };

  Returned run_reference(Tensors operands, Poison pattern) const;
  void require_all_written(const Returned& results) const;
  bool changes_nothing(Tensors operands, const Returned& results) const;
  /// Without the numbers that the reference has no match for, such as a status code.
  Returned comparable(Returned results) const;
  DType precision_of(const detail::Result& expected) const;
  Tolerance tolerance_of(std::size_t result) const;
  void allow_for_rounding(std::size_t result) const;
  std::optional<std::string> omitted_update(std::size_t result, const Tensor& actual) const;
  std::optional<std::string> fault_in(std::size_t result, const detail::Result& actual) const;

  const CaseContents& contents_;
  std::vector<Tensor> operands_;
  double slack_;
  mutable std::vector<Expected> expected_;
};

}  // namespace ridgeline::lab
