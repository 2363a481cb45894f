// Trying calls, to learn which sizes must be equal and which numbers change the code.
#pragma once

#include "embed/lowerer.h"

namespace ridgeline::embed {

/// Sizes and numbers that the graph takes. If it finds none, it throws the error of its first try.
Values find_example(const Lowerer& lowerer);

/// For each size, the first that is always equal to it. Unnamed sizes with the same range are one
/// unless the graph takes different values for them.
std::vector<std::size_t> find_equal_sizes(const Lowerer& lowerer);

/// Some numbers cannot vary, since the code depends on their very values, as on a dimension's or on
/// one that Python has read. Such a number without a description gets that of the graph's example.
/// Throws ValueError for any other.
void fix_built_in_numbers(const ir::Graph& graph, Signature& signature);

/// Numbers for each *variant*: a program whose guards pass for numbers that the others' refuse, as
/// for a probability of 0 or an exponent of 2.
std::vector<std::vector<Scalar>> find_variants(const Lowerer& lowerer, const Values& example);

}  // namespace ridgeline::embed
