// The grid in which a team of threads takes a row through all its stages.
#pragma once

#include "backend/cuda/plan/row_stages.h"

namespace ridgeline::cuda {

class TeamPlanner {
 public:
  /// Decides what stays in registers.
  TeamPlanner(RowStages rows, const IsPrivate& is_private, const backend::Hardware& hardware);

  /// As `plan_loop`. The plan's operands are the same for any `max_lanes`.
  GridPlan operator()(int max_lanes) const;

 private:
  /// Sets `elements_` and `max_threads_`. Returns the count of rounds, if the row can stay in
  /// registers.
  std::optional<int> choose_shares(const RowStages& rows, const IsPrivate& is_private,
                                   const backend::Hardware& hardware);
  int choose_lanes(int max_lanes) const;

  GridPlan start_;       ///< all but what depends on the lanes
  int elements_ = 0;     ///< the most that a thread takes in a round
  int max_threads_ = 0;  ///< of a team
};

}  // namespace ridgeline::cuda
