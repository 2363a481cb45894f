// The grid in which a team of threads takes a row through all its stages.
#pragma once

#include <functional>

#include "backend/cuda/plan/row_stages.h"

namespace ridgeline::cuda {

class TeamPlanner {
 public:
  /// Decides what stays in registers. `is_private` says whether only these stages use a buffer.
  TeamPlanner(RowStages rows, const std::function<bool(std::int32_t)>& is_private,
              const backend::Hardware& hardware);

  /// As `plan_loop`. The plan's operands are the same for any `max_lanes`.
  GridPlan operator()(int max_lanes) const;

 private:
  int choose_lanes(int max_lanes) const;

  GridPlan start_;       ///< all but what depends on the lanes
  int elements_ = 0;     ///< the most that a thread takes in a round
  int max_threads_ = 0;  ///< of a team
};

}  // namespace ridgeline::cuda
