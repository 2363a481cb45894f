// The elements in which two tensors disagree.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "ridgeline/lab/check.h"

namespace ridgeline::lab {

/// Throws RuntimeError unless the sizes and dtypes are the same.
void check_same_type(const Tensor& actual, const Tensor& expected);

/// Takes an element's row-major index and its two addresses.
using DifferenceVisitor =
    std::function<void(std::int64_t index, const std::byte* actual, const std::byte* expected)>;

/// For tensors of the same sizes and dtype on the CPU.
void for_each_difference(const Tensor& actual, const Tensor& expected, Tolerance allowed,
                         const DifferenceVisitor& visit);

/// "3 of 37 elements differ, first at [20]: got 7.0, expected 20.0", or empty if none does.
std::string describe_differences(const Tensor& actual, const Tensor& expected, Tolerance allowed);

}  // namespace ridgeline::lab
