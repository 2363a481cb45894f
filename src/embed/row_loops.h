// Dividing loops whose sizes and strides are monomials into the dimensions of rows, and the rest.
#pragma once

#include "embed/probes.h"

namespace ridgeline::embed {

Monomial operator*(Monomial a, Monomial b);

/// One dimension of a statement's domain, or of a buffer's layout.
struct Loop {
  Monomial size;
  std::vector<Monomial> strides{};  ///< for each operand, in the units of its offset

  bool has_fixed_strides() const;
  bool varies() const { return size.powers != 0 || !has_fixed_strides(); }
};

/// How far an operand moves for one index of each of the rows' dimensions. It is 0 along one that
/// the operand lacks.
using Steps = std::vector<Monomial>;

/// The rows' dimensions, outermost first, for the loops that vary in one statement. Each open size
/// is a dimension by itself.
std::vector<Monomial> rows_of(std::vector<Loop> loops, const Probes& probes);

struct DividedLoops {
  std::vector<Steps> steps;  ///< for each operand
  /// The rest, none of which varies. If they had the last of the rows' dimensions, that comes
  /// first, with a size of 1.
  std::vector<Loop> inner{};
  bool has_last = false;
};

/// Absent if some of what varies is left over. `known` has the steps that each operand should get,
/// or null. Only the first `parallel` loops are divided.
///
/// Any way to divide a loop gives the same indices, so the result is right. Whether all statements
/// have chosen the same way shows in their steps.
std::optional<DividedLoops> divide(std::vector<Loop> loops, std::size_t parallel,
                                   std::span<const Monomial> rows,
                                   std::span<const Steps* const> known, const Probes& probes);

}  // namespace ridgeline::embed
