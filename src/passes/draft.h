// A fusion group while it grows, from its stores back towards its loads.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/domain.h"
#include "passes/group.h"

namespace ridgeline::passes {

struct Draft {
  static constexpr std::int32_t nothing = -1;

  /// A value that the group needs: a load, unless the statement that wrote it is brought in.
  struct Demand {
    Access access;
    std::int32_t source;              ///< the last statement before it to write the buffer
    std::int32_t instance = nothing;  ///< what computes it in this group
  };
  /// A statement under one index map.
  struct Instance {
    const ir::Statement* statement;
    boost::container::small_vector<std::int32_t, 3> demands;  ///< one for each of its reads
  };
  struct Store {
    Access access;
    std::int32_t instance;
  };

  Dims sizes;
  Dims shape;                 ///< of the first store, before its domain was simplified
  std::int32_t node = 0;      ///< of the first store
  ir::Reduction reduction{};  ///< of the first store
  std::vector<Demand> demands{};
  std::vector<Instance> instances{};  ///< each before those that it depends on
  std::vector<Store> stores{};
  std::size_t instruction_count = 0;
  std::size_t operand_count = 0;

  /// Where demand `demand` falls in the domain of `statement`. May split this group's dimensions.
  std::optional<IndexMap> map_demand(std::int32_t demand, const ir::Statement& statement);
  /// Pairs the two domains' indices in row-major order. May split this group's dimensions.
  std::optional<IndexMap> map_in_order(const ir::Statement& statement);

  Group finish() const;
};

}  // namespace ridgeline::passes
