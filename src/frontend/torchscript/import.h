// From TorchScript IR text to a Graph.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "ir/graph.h"

namespace ridgeline::torchscript {

/// A tensor constant's value. A Scalar is a number that the tracer wrapped in a 0-dim tensor, which
/// promotes as the plain number does.
using TensorConstant = std::variant<Scalar, Tensor>;
/// By name, as in "%3". They stand in place of the text's, which have six digits at most.
using TensorConstants = std::map<std::string, TensorConstant, std::less<>>;

/// With `dynamic`, an input's declared size becomes free unless the graph also gives that number as
/// a literal size, which tracing may have copied from it. Errors give the file, line and column.
ir::Graph import(std::string_view text, std::string_view source_name, bool dynamic,
                 const TensorConstants& constants = {});

}  // namespace ridgeline::torchscript
