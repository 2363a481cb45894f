// Timing a bound implementation, and asking whether its time depends on its history.
#pragma once

#include <optional>
#include <string>

#include "lab/cases/verifier.h"

namespace ridgeline::lab {

/// Whether calls are timed one by one, with untimed work between them.
bool times_single_calls(const CaseContents& contents);

/// The seconds for `count` calls of a bound implementation, without the case's resets between them.
double time_calls(const CaseContents& contents, const Loop& loop, const detail::Rotation& rotation,
                  std::int64_t count, Clock* clock);

/// Times single calls on chosen values. Both sides of each comparison follow the same steps, so
/// that caches and sleeping threads weigh on them alike.
class ValueTimer {
 public:
  /// `contents` has its operands on the CPU, and `clock` suits the workspace's device.
  ValueTimer(const CaseContents& contents, const Loop& loop, Workspace& workspace, Clock& clock)
      : contents_(contents), loop_(loop), workspace_(workspace), clock_(clock) {}

  /// How many times longer a call takes on new values than on the same ones again, if that is so
  /// much, and so regular, that it must be keeping its answers.
  std::optional<double> gain_from_repeating(Variation variation) const;

  /// What the timed calls have made of the updated operands, if that matters.
  struct Wear {
    /// A call on the declared values takes this many times as long. Absent if about as long.
    std::optional<double> time_ratio;
    bool is_settled = false;  ///< a further call changes nothing
  };
  Wear wear() const;

 private:
  double time_on(Tensors values) const;

  const CaseContents& contents_;
  const Loop& loop_;
  Workspace& workspace_;
  Clock& clock_;
};

/// The clock for a case: a GPU's own, or else the one given, or else the wall's.
Clock& clock_for(const CaseContents& contents, Clock* given);

}  // namespace ridgeline::lab
