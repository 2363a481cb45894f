// The names from the IR that operators are written in.
#pragma once

#include "ir/graph.h"

namespace ridgeline::ops {

using ir::describe;
using ir::Form;
using ir::make_list;
using ir::Number;
using ir::NumberProgram;
using ir::Operation;
using ir::Overload;
using ir::Primitive;
using ir::Reduction;
using ir::TensorValue;
using ir::Value;
using enum ir::trait::Traits;
namespace kinds = ir::kinds;

}  // namespace ridgeline::ops
