// Queuing a fusion group on a GPU.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backend/cuda/jit/code_cache.h"
#include "core/gpu/context.h"

namespace ridgeline::cuda {

/// Belongs to one thread.
class Launch {
 public:
  /// A run-time number that stands for a `nonzero`, and what to report if that fails.
  struct Check {
    std::size_t number;
    std::uint32_t fault_code;
  };

  /// Compiles for tensors whose memory starts on a whole vector. Others compile when they come.
  Launch(Device device, passes::Group group, const GridLimits& limits, std::vector<Check> checks);

  const std::vector<ir::Access>& operands() const { return widest_.operands; }

  /// About how much memory it holds, itself included.
  std::int64_t bytes() const;

  /// `addresses` has the first element of each operand, its offset included.
  void run(const Context& context, const std::uintptr_t* addresses, const std::uint64_t* numbers);

 private:
  struct Variant {
    GridPlan plan;
    std::shared_ptr<const Code> code;
  };

  /// The one with the widest vectors that these addresses allow.
  Variant& variant_for(const std::uintptr_t* addresses);

  Device device_;
  passes::Group group_;
  GridLimits limits_;
  std::vector<Check> checks_;
  GridPlan widest_;
  std::map<int, Variant> variants_;  ///< by lanes
};

}  // namespace ridgeline::cuda
