#include "support/engine.h"

#include <cmath>
#include <cstdlib>

#include "runtime/inspect.h"

namespace ridgeline::test {

using runtime::KernelImpl;

Kernel planned_for(const Kernel& kernel, plan::Hardware hardware) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  return KernelImpl::make(std::make_shared<const KernelImpl>(impl.graph, impl.fusion, hardware));
}

Kernel on_random_hardware(const Kernel& kernel, Random& random) {
  if (random.one_in(4)) return kernel;
  return planned_for(kernel, tiny_caches(random.pick(std::array{16, 32, 32, 64})));
}

runtime::Schedule schedule_of(const Kernel& kernel, const std::vector<Argument>& arguments) {
  return runtime::make_schedule(KernelImpl::of(kernel), arguments);
}

std::vector<Argument> Inputs::arguments() const {
  std::vector<Argument> all;
  all.reserve(tensors.size() + others.size());
  for (const Viewed& tensor : tensors) all.emplace_back(tensor.view);
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

std::string Inputs::describe() const {
  std::string text;
  for (const Viewed& tensor : tensors) text += "\n  " + test::describe(tensor.view);
  return text;
}

testing::AssertionResult same_outcome(const std::vector<Tensor>& actual,
                                      const Inputs& actual_inputs,
                                      const std::vector<Tensor>& expected,
                                      const Inputs& expected_inputs) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "other output count";
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (auto same = same_tensor(actual[i], expected[i]); !same) {
      return same << " in output " << i << actual_inputs.describe();
    }
  }
  for (std::size_t i = 0; i < actual_inputs.tensors.size(); ++i) {
    auto same = same_elements(actual_inputs.tensors[i].memory, expected_inputs.tensors[i].memory);
    if (!same) return same << " in the memory of input " << i << actual_inputs.describe();
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_reference(const Kernel& kernel, std::uint64_t seed,
                                           const std::function<Inputs(Random&)>& make_inputs,
                                           int* ran) {
  Random first(seed);
  Random second(seed);
  const Inputs ours = make_inputs(first);
  const Inputs theirs = make_inputs(second);
  Generator our_generator(first.bits(), first.bits());
  Generator their_generator(our_generator.seed(), our_generator.offset());
  std::vector<Tensor> expected;
  try {
    expected = runtime::run_reference(kernel, theirs.arguments(), their_generator);
  } catch (const Error& error) {
    if (ran == nullptr) return testing::AssertionFailure() << error.what();
    EXPECT_THROW(kernel.run(ours.arguments()), Error);
    return same_outcome({}, ours, {}, theirs);
  }
  if (ran != nullptr) ++*ran;
  auto same = same_outcome(kernel.run(ours.arguments(), our_generator), ours, expected, theirs);
  EXPECT_EQ(our_generator.offset(), their_generator.offset());
  return same ? same : same << "\nseed " << seed << '\n' << kernel.explain(ours.arguments());
}

int case_count(int usual) {
  const char* const scale = std::getenv("RIDGELINE_TEST_SCALE");
  return scale != nullptr ? static_cast<int>(std::ceil(usual * std::stod(scale))) : usual;
}

}  // namespace ridgeline::test
