// Calls that between them reach every primitive, math function, reduction and kind of loop.
#pragma once

#include <string>
#include <vector>

#include "support/engine.h"

namespace ridgeline::test {

struct Workload {
  std::string name;
  Kernel kernel;
  Inputs inputs;
};

/// Replaces a vector's huge and NaN elements, which would make every sum infinite or NaN.
void make_ordinary(const Tensor& memory, Random& random);

// Each gives the same valid calls, with the same elements, in every process.

/// Each pointwise overload in the operator table that takes the dtype.
std::vector<Workload> pointwise_workloads(DType dtype);
/// Reductions, norms, dropout, conversions and transposes, on random layouts.
std::vector<Workload> layout_workloads(DType dtype);

/// Whether the call needs SLEEF on a processor without FMA, where it then takes other steps.
bool calls_math_library(const Workload& workload);

}  // namespace ridgeline::test
