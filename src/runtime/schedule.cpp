#include "runtime/schedule.h"

#include "cpu/target.h"
#include "graph/specialise.h"

namespace ridgeline::runtime {

Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments) {
  Schedule schedule{graph::specialise(kernel.graph, arguments), {}, {}, {}, {}};
  std::vector<std::uintptr_t> addresses(schedule.trace.buffers.size());
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const graph::Buffer& buffer = schedule.trace.buffers[i];
    if (!buffer.is_external()) continue;
    const Tensor& tensor = kernel.graph.external(buffer.kind, buffer.source, arguments);
    addresses[i] = reinterpret_cast<std::uintptr_t>(tensor.data());
  }
  schedule.alias_guards = plan::merge_aliases(schedule.trace, addresses);
  schedule.groups = plan::fuse(schedule.trace, kernel.fusion);

  const plan::Hardware hardware = kernel.hardware.value_or(cpu::host_hardware());
  plan::Passes passes = plan::plan_passes(schedule.trace, schedule.groups, kernel.fusion, hardware);
  schedule.loops = std::move(passes.loops);
  schedule.bands = std::move(passes.bands);
  return schedule;
}

Effects effects_of(const Schedule& schedule) {
  constexpr double long_instruction_count = 1 << 18;
  Effects effects;
  for (const graph::Buffer& buffer : schedule.trace.buffers) {
    if (buffer.kind == graph::Buffer::Kind::argument && buffer.written) {
      effects.written_arguments.push_back(buffer.source);
    }
  }
  double instructions = 0;
  for (const plan::Group& group : schedule.groups) {
    instructions += static_cast<double>(core::numel(group.sizes)) * std::ssize(group.body);
  }
  effects.is_long = instructions >= long_instruction_count;
  return effects;
}

}  // namespace ridgeline::runtime
