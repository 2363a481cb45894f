// Merges statements into as few loops as pay, and drops those that nothing reads.
//
//   before:  t = a * b;  u = t + c;  unused = -a
//   after:   u = a * b + c
#pragma once

#include <string_view>

#include "ir/program.h"

namespace ridgeline::passes {

/// `within_operators` gives each operator its own loops and outputs, as eager calls would.
enum class Fusion : std::uint8_t { across_operators, within_operators };

/// Why a fused statement is not part of the ones after it.
struct Split {
  std::string_view why_stored;    ///< and not computed inside its readers
  std::string_view why_own_loop;  ///< and not stored by the next loop; empty for the last
};

/// Returns a Split for each of the new statements. Aliases must have been merged. It takes time
/// linear in the program.
std::vector<Split> fuse(ir::Program& program, Fusion fusion);

}  // namespace ridgeline::passes
