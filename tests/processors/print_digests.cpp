// Prints this process's vector width, and then a line for each workload: whether it calls SLEEF, a
// hash of its result's bits, and its name.

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <cmath>

#include "backend/cpu/jit/target.h"
#include "core/plain.h"
#include "processors/workloads.h"

namespace ridgeline::test {
namespace {

/// All NaNs count as one.
std::size_t digest(const Tensor& result) {
  const Tensor dense = empty(result.sizes(), result.dtype());
  core::plain_copy(dense, result);
  const DType dtype = dense.dtype();
  std::size_t hash = 0;
  for (std::int64_t i = 0; i < dense.numel(); ++i) {
    const Scalar value = core::load(dtype, static_cast<char*>(dense.data()) + i * itemsize(dtype));
    boost::hash_combine(hash, std::isnan(value.to_double()) ? ~0ULL : core::to_bits(dtype, value));
  }
  return hash;
}

void print_digests(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) {
    Generator generator(42, 5);
    const Tensor result = workload.kernel.run(workload.inputs.arguments(), generator).at(0);
    fmt::print("{} {:016x} {}\n", calls_math_library(workload) ? "library" : "inlined",
               digest(result), workload.name);
  }
}

}  // namespace
}  // namespace ridgeline::test

/// The arguments name the dtypes.
int main(int argc, char** argv) {
  using namespace ridgeline;
  fmt::print("{}\n", cpu::host_target().vector_bytes);
  for (const DType dtype : all_dtypes) {
    if (std::count(argv + 1, argv + argc, name(dtype)) == 0) continue;
    test::print_digests(test::pointwise_workloads(dtype));
    test::print_digests(test::layout_workloads(dtype));
  }
}
