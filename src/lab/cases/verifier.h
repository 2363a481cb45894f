// Deciding whether an implementation is right.
#pragma once

#include <cstdint>
#include <vector>

#include "lab/cases/contents.h"

namespace ridgeline::lab {

/// What one call of an implementation does.
struct Work {
  Traffic traffic;
  std::int64_t elements = 0;  ///< of its largest result, or else operand
};

class Verifier {
 public:
  /// Runs the reference, if there is one.
  explicit Verifier(const CaseContents& contents);

  /// Whether `verify` looks at the results at all.
  bool checks_results() const { return contents_.reference || contents_.checker; }

  /// Calls the implementation two to four times, on copies of the operands and with poison where
  /// its results will go. Throws if a result is wrong, or if it wrote to an input or beside an
  /// operand.
  Work verify(const Implementation& implementation) const;

 private:
  void check_results(Tensors results) const;
  /// For right `results` in memory that must not be poisoned. Calls the implementation on other
  /// values, and throws if an element keeps its bits though the right answer has changed.
  void check_rewritten(const Implementation& implementation, Tensors results) const;

  Device device_;          ///< where implementations run
  CaseContents contents_;  ///< with its operands on the CPU
  std::vector<Tensor> expected_;
};

}  // namespace ridgeline::lab
