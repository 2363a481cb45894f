// Running kernels beside the reference interpreter, on imagined hardware.
#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/plan/bands.h"
#include "ridgeline/ridgeline.h"
#include "runtime/schedule.h"
#include "support/tensors.h"

namespace ridgeline::test {

/// Caches so small that tensors of a few thousand elements are tiled, threaded and streamed.
inline backend::Hardware tiny_caches(int vector_bytes = 32) {
  return {vector_bytes, 2048, 8192, 4096};
}

/// Caches of a usual size.
inline backend::Hardware usual_caches(int vector_bytes = 32) {
  return {vector_bytes, 32 << 10, 512 << 10, 32 << 20};
}

/// The kernel behind an eager call such as "add_". It takes the parameters in order, and those with
/// defaults may be left out. If the name has several overloads, `example` chooses one.
Kernel operator_kernel(std::string_view name, std::span<const Argument> example = {});

/// The same graph planned for other hardware. LLVM maps any vector width onto the host's.
Kernel planned_for(const Kernel& kernel, backend::Hardware hardware);

Kernel on_random_hardware(const Kernel& kernel, Random& random);

runtime::Schedule schedule_of(const Kernel& kernel, const std::vector<Argument>& arguments);

/// The printed loop IR after the pass of that name, such as "lowering" or "fusion".
std::string printed_after(std::string_view pass, const Kernel& kernel,
                          const std::vector<Argument>& arguments);

/// What the CPU's planner makes of a call.
struct CpuPlans {
  ir::Program program;
  std::vector<cpu::LoopPlan> loops{};  ///< for each statement; in a band, for one tile of rows
  std::vector<cpu::Band> bands{};
};
CpuPlans cpu_plans(const Kernel& kernel, const std::vector<Argument>& arguments);

/// One call's inputs. `others` follow the tensors.
struct Inputs {
  std::vector<Viewed> tensors;
  std::vector<Argument> others{};

  std::vector<Argument> arguments() const;
  std::string describe() const;
};

/// The CPU, or the device that RIDGELINE_TEST_DEVICE names.
Device test_device();

/// Calls `function` on copies of the inputs on that device, and brings back all that it left.
std::vector<Tensor> on_test_device(
    const Inputs& inputs, const std::function<std::vector<Tensor>(const Inputs&)>& function);
std::vector<Tensor> on_test_device(const Inputs& inputs, const Kernel& kernel,
                                   Generator& generator = default_generator());

/// Whether two runs left the same outputs, and the same bytes in and around their inputs.
testing::AssertionResult same_outcome(const std::vector<Tensor>& actual,
                                      const Inputs& actual_inputs,
                                      const std::vector<Tensor>& expected,
                                      const Inputs& expected_inputs);

/// Runs the kernel, on the test device, and the reference interpreter, each on its own
/// `make_inputs(Random(seed))`. `ran` counts the calls that were valid; both must refuse the
/// others.
testing::AssertionResult matches_reference(const Kernel& kernel, std::uint64_t seed,
                                           const std::function<Inputs(Random&)>& make_inputs,
                                           int* ran = nullptr);

/// How many cases a property test tries: `usual`, times RIDGELINE_TEST_SCALE if that is set.
int case_count(int usual);

}  // namespace ridgeline::test
