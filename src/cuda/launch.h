// Queuing a fusion group on a GPU.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/gpu/context.h"
#include "cuda/code_cache.h"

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
  Launch(Device device, plan::Group group, const plan::GridLimits& limits,
         std::vector<Check> checks);

  const std::vector<graph::Access>& operands() const { return widest_.operands; }

  /// About how much memory it holds, itself included.
  std::int64_t bytes() const;

  /// `addresses` has the first element of each operand, its offset included.
  void run(const Context& context, const std::uintptr_t* addresses, const std::uint64_t* numbers);

 private:
  struct Variant {
    plan::GridPlan plan;
    std::shared_ptr<const Code> code;
  };

  /// The one with the widest vectors that these addresses allow.
  Variant& variant_for(const std::uintptr_t* addresses);

  Device device_;
  plan::Group group_;
  plan::GridLimits limits_;
  std::vector<Check> checks_;
  plan::GridPlan widest_;
  std::map<int, Variant> variants_;  ///< by lanes
};

}  // namespace ridgeline::cuda
