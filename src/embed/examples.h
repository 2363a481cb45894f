// Finding calls that a graph takes, and from those which of its sizes must be equal.
#pragma once

#include "embed/lowerer.h"

namespace ridgeline::embed {

/// A number that each call gives.
struct VaryingNumber {
  std::string name;
  Scalar::Kind kind;
  std::optional<Scalar> traced;  ///< in the graph's example
};
std::vector<VaryingNumber> varying_numbers(const Lowerer& lowerer);

/// An int or a float that no operator treats apart, for the number at that position.
Scalar ordinary_value(Scalar::Kind kind, std::size_t position);

/// The value that is most likely to be valid, and then one from each class that operators or
/// functions are likely to treat apart.
std::vector<Scalar> candidates_for(const VaryingNumber& number, std::size_t position);

/// Sizes and numbers that the graph takes, as near as may be to those that it was traced with. If
/// it finds none, it throws the error of its first try.
Values find_example(const Lowerer& lowerer);

/// For each size, the first that is always equal to it. Unnamed sizes with the same range are one
/// unless the graph takes different values for them.
std::vector<std::size_t> find_equal_sizes(const Lowerer& lowerer);

}  // namespace ridgeline::embed
