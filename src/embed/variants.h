// Which of a call's numbers can vary, and what code their values need.
#pragma once

#include "embed/lowerer.h"

namespace ridgeline::embed {

/// Some numbers cannot vary, since the code depends on their very values, as on a dimension's or on
/// one that Python has read. Such a number without a description gets that of the graph's example,
/// and a caveat. Throws ValueError for any other.
void fix_built_in_numbers(const ir::Graph& graph, Signature& signature,
                          std::vector<std::string>& caveats);

/// Numbers for each *variant*: a program whose guards pass for numbers that the others' refuse, as
/// for a probability of 0 or an exponent of 2. A number that Python would have traced again for
/// gets a caveat.
std::vector<std::vector<Scalar>> find_variants(const Lowerer& lowerer, const Values& example,
                                               std::vector<std::string>& caveats);

}  // namespace ridgeline::embed
