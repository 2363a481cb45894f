#include "support/engine.h"

#include <cmath>
#include <cstdlib>
#include <map>

#include "backend/cpu/jit/target.h"
#include "core/transfer.h"
#include "frontend/recording.h"
#include "ir/print.h"
#include "runtime/inspect.h"

namespace ridgeline::test {

using detail::KernelImpl;

Kernel operator_kernel(std::string_view name, std::span<const Argument> example) {
  return detail::KernelImpl::make(frontend::eager_graph(
      example.empty() ? ops::only_overload(name, ops::Style::cpp)
                      : frontend::resolve(ops::overloads_of(name, ops::Style::cpp), example, false)
                            .overload()));
}

Kernel planned_for(const Kernel& kernel, backend::Hardware hardware) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  return KernelImpl::make(impl.graph, backend::PlanOptions{impl.options.fusion, hardware});
}

Kernel on_random_hardware(const Kernel& kernel, Random& random) {
  if (random.one_in(4)) return kernel;
  backend::Hardware hardware = tiny_caches(random.pick(std::array{16, 32, 32, 64}));
  if (hardware.vector_bytes == 64) hardware.narrow_elements = 0;
  if (hardware.vector_bytes != 32) hardware.followed_streams = 32;
  hardware.team_threads = 2 * hardware.vector_bytes;
  return planned_for(kernel, hardware);
}

runtime::Schedule schedule_of(const Kernel& kernel, const std::vector<Argument>& arguments) {
  return runtime::make_schedule(KernelImpl::of(kernel), arguments);
}

std::string printed_after(std::string_view pass, const Kernel& kernel,
                          const std::vector<Argument>& arguments) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  std::string text = "no such pass";
  runtime::make_schedule(impl, arguments, [&](std::string_view name, const runtime::Schedule& it) {
    if (name == pass) text = "\n" + print(impl.graph, it.program);
  });
  return text;
}

CpuPlans cpu_plans(const Kernel& kernel, const std::vector<Argument>& arguments) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  CpuPlans plans;
  runtime::make_schedule(impl, arguments, [&](std::string_view pass, const runtime::Schedule& it) {
    if (pass == "fusion") plans.program = it.program;
  });
  const backend::Hardware hardware = impl.options.hardware.value_or(cpu::host_hardware());
  for (const cpu::Work& work : cpu::plan_program(plans.program, impl.options.fusion, hardware)) {
    if (const auto* const band = std::get_if<cpu::Band>(&work.plan)) {
      plans.bands.push_back(*band);
      for (const cpu::Band::Member& member : band->members) plans.loops.push_back(member.whole);
    } else {
      plans.loops.push_back(std::get<cpu::LoopPlan>(work.plan));
    }
  }
  return plans;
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

Device test_device() {
  const char* const name = std::getenv("RIDGELINE_TEST_DEVICE");
  return name != nullptr ? parse_device(name) : Device{};
}

std::vector<Tensor> on_test_device(
    const Inputs& inputs, const std::function<std::vector<Tensor>(const Inputs&)>& function) {
  const Device device = test_device();
  if (device == Device{}) return function(inputs);
  Inputs moved{{}, inputs.others};
  std::map<void*, Tensor> copies;
  for (const auto& [view, memory] : inputs.tensors) {
    const std::int64_t item = itemsize(memory.dtype());
    Tensor& copy = copies[memory.data()];
    if (!copy.defined()) {
      // As far from a whole vector as the original, and with nothing after its end.
      const std::int64_t lead = reinterpret_cast<std::uintptr_t>(memory.data()) % 16 / item;
      copy = empty({lead + memory.numel()}, memory.dtype(), device).slice(0, lead);
      core::copy_bytes({copy}, {memory}, memory.numel() * item);
    }
    const auto distance = static_cast<char*>(view.data()) - static_cast<char*>(memory.data());
    moved.tensors.push_back({from_blob(static_cast<char*>(copy.data()) + distance, view.sizes(),
                                       view.dtype(), {.strides = view.strides(), .device = device}),
                             copy});
  }
  std::vector<Tensor> outputs = function(moved);
  cuda::synchronize(device);
  for (Tensor& output : outputs) {
    EXPECT_EQ(output.device(), device);
    output = core::on_host(output);
  }
  for (const auto& [view, memory] : inputs.tensors) {
    core::copy_bytes({memory}, {copies[memory.data()]}, memory.numel() * itemsize(memory.dtype()));
  }
  return outputs;
}

std::vector<Tensor> on_test_device(const Inputs& inputs, const Kernel& kernel,
                                   Generator& generator) {
  return on_test_device(inputs,
                        [&](const Inputs& it) { return kernel.run(it.arguments(), generator); });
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
    EXPECT_THROW(on_test_device(ours, kernel), Error);
    return same_outcome({}, ours, {}, theirs);
  }
  if (ran != nullptr) ++*ran;
  auto same = same_outcome(on_test_device(ours, kernel, our_generator), ours, expected, theirs);
  EXPECT_EQ(our_generator.offset(), their_generator.offset());
  return same ? same : same << "\nseed " << seed << '\n' << kernel.explain(ours.arguments());
}

int case_count(int usual) {
  const char* const scale = std::getenv("RIDGELINE_TEST_SCALE");
  return scale != nullptr ? static_cast<int>(std::ceil(usual * std::stod(scale))) : usual;
}

}  // namespace ridgeline::test
