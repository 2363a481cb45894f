// Calls of the operators that need more than operands of one shape, for `ridgeline fuzz`.
#pragma once

#include <span>
#include <string_view>

#include "ridgeline/tensor.h"

namespace ridgeline::cli {

struct OperatorExample {
  std::string_view name;
  /// `a` and `b` hold data, and `index` indices into any dimension. They have one shape, of rank 3.
  Tensor (*call)(const Tensor& a, const Tensor& b, const Tensor& index);
};

std::span<const OperatorExample> operator_examples();

}  // namespace ridgeline::cli
