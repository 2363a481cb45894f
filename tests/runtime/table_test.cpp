// Every pointwise row of the operator table against the reference interpreter, with no list to
// keep.

#include <cmath>

#include "core/plain.h"
#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

bool uses_approximations(const Kernel& kernel, const Inputs& inputs) {
  for (const graph::Statement& statement :
       schedule_of(kernel, inputs.arguments()).trace.statements) {
    for (const graph::Instruction& instruction : statement.body) {
      if (is_approximate(instruction.primitive)) return true;
    }
  }
  return false;
}

/// Within a few steps of the dtype, of the result or of 1 where a formula cancels.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected) {
  const DType dtype = expected.dtype();
  const double step = dtype == DType::float64   ? 0x1p-50
                      : dtype == DType::float32 ? 0x1p-21
                      : dtype == DType::float16 ? 0x1p-10
                                                : 0x1p-7;
  const std::vector<double> ours = values(actual);
  const std::vector<double> theirs = values(expected);
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    if (ours.at(i) == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    if (std::isfinite(theirs[i]) &&
        std::abs(ours[i] - theirs[i]) <= step * (1 + std::abs(theirs[i])))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << ours[i] << ", not " << theirs[i];
  }
  return testing::AssertionSuccess();
}

class EveryPointwiseRow : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Dtypes, EveryPointwiseRow, testing::ValuesIn(all_dtypes),
                         [](const auto& info) { return std::string(name(info.param)); });

TEST_P(EveryPointwiseRow, MatchesTheReference) {
  int ran = 0;
  std::uint64_t seed = 1000 * static_cast<std::uint64_t>(GetParam());
  for (const graph::Operator& op : graph::operators()) {
    if (!op.has(graph::is_pointwise) || op.has(graph::script_only)) continue;
    const Kernel kernel = runtime::KernelImpl::make(
        std::make_shared<const runtime::KernelImpl>(graph::single_operator({&op})));
    const auto make_inputs = [&](Random& random) {
      const Sizes sizes = {random.between(1, 3), random.between(1, 150)};
      Inputs inputs;
      while (inputs.tensors.size() < op.operand_count()) {
        inputs.tensors.push_back(random_view(sizes, GetParam(), random, !inputs.tensors.empty()));
      }
      // Or else nearly every division of integers would fail.
      if (op.operand_count() == 2 && !is_floating_point(GetParam()) && random.one_in(2)) {
        const Tensor& memory = inputs.tensors[1].memory;
        for (std::int64_t i = 0; i < memory.numel(); ++i) {
          if (!memory.at({i}).to_bool()) core::plain_fill(memory.select(0, i), -1);
        }
      }
      return inputs;
    };
    for (int i = 0; i < case_count(1); ++i) {
      Random random(++seed);
      const Inputs inputs = make_inputs(random);
      bool approximate = false;
      try {
        approximate = uses_approximations(kernel, inputs);
      } catch (const Error& refusal) {
        EXPECT_THAT(refusal.what(), testing::Not(testing::HasSubstr("internal")));
        continue;
      }
      if (!approximate) {
        EXPECT_TRUE(matches_reference(kernel, seed, make_inputs, &ran)) << op.signature;
        continue;
      }
      EXPECT_TRUE(is_close(on_test_device(inputs, kernel)[0],
                           runtime::run_reference(kernel, inputs.arguments())[0]))
          << op.signature << inputs.describe();
    }
  }
  EXPECT_GT(ran, 30);
}

}  // namespace
}  // namespace ridgeline::test
