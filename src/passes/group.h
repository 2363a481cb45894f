// A fusion group: statements that run as one pass over memory.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/program.h"

namespace ridgeline::passes {

struct Group {
  struct NumberUse {
    std::int32_t slot;
    DType dtype;
    bool operator==(const NumberUse&) const = default;
  };

  core::Dims sizes;
  /// The writes, then the reads. A read overlaps a write only if the two are equal.
  std::vector<ir::Access> operands;
  std::size_t write_count = 0;
  std::vector<NumberUse> numbers;  ///< instructions name these by position
  ir::Body body;                   ///< every load comes before every store
  std::vector<std::int32_t> nodes;
  ir::Reduction reduction;  ///< of the first write
};

}  // namespace ridgeline::passes
