// Trying calls, to learn which sizes must be equal and which numbers change the code.
#pragma once

#include "embed/lowerer.h"

namespace ridgeline::embed {

/// Sizes and numbers that the graph takes. If it finds none, it throws the error of its first try.
Values find_example(const Lowerer& lowerer);

/// For each size, the first that is always equal to it. Unnamed sizes with the same range are one
/// unless the graph takes different values for them.
std::vector<std::size_t> find_equal_sizes(const Lowerer& lowerer);

/// Numbers for each *variant*: a program whose guards pass for numbers that the others' refuse, as
/// for a probability of 0 or an exponent of 2. Throws ValueError if a number is so built into the
/// code that it cannot vary.
std::vector<std::vector<Scalar>> find_variants(const Lowerer& lowerer, const Values& example);

}  // namespace ridgeline::embed
