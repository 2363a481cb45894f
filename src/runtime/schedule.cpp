#include "runtime/schedule.h"

#include "backend/cpu/jit/target.h"
#include "ops/lowering.h"
#include "ops/placement.h"
#include "passes/domain.h"

namespace ridgeline::runtime {

Schedule make_schedule(const KernelImpl& kernel, std::span<const Argument> arguments) {
  Schedule schedule{ops::specialise(kernel.graph, arguments)};
  schedule.device = ops::running_device(schedule.trace);
  std::vector<std::uintptr_t> addresses(schedule.trace.buffers.size());
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const ir::Buffer& buffer = schedule.trace.buffers[i];
    if (!buffer.is_external()) continue;
    const Tensor& tensor = kernel.graph.external(buffer.kind, buffer.source, arguments);
    addresses[i] = reinterpret_cast<std::uintptr_t>(tensor.data());
  }
  schedule.alias_guards = passes::merge_aliases(schedule.trace, addresses);
  schedule.groups = passes::fuse(schedule.trace, kernel.fusion);

  const backend::Hardware hardware = kernel.hardware.value_or(cpu::host_hardware());
  schedule.grid_limits = hardware.grid;
  if (schedule.device != Device{}) return schedule;
  cpu::Passes passes = cpu::plan_passes(schedule.trace, schedule.groups, kernel.fusion, hardware);
  schedule.loops = std::move(passes.loops);
  schedule.bands = std::move(passes.bands);
  return schedule;
}

std::optional<Transfer> as_transfer(const Schedule& schedule, const passes::Group& group) {
  if (group.operands.size() != 2 || group.body.size() != 2 || group.reduction ||
      group.body.front().primitive != ir::Primitive::load) {
    return {};
  }
  const ir::Buffer& source = schedule.trace.buffers[group.operands[1].buffer];
  if (!source.is_external() || source.device == schedule.device) return {};
  core::Dims sizes = group.sizes;
  Transfer transfer{{group.operands[0], group.operands[1]},
                    core::numel(sizes) * itemsize(group.operands[0].dtype)};
  passes::simplify(sizes, transfer.operands);
  for (const ir::Access& operand : transfer.operands) {
    if (!sizes.empty() && operand.strides != core::Dims{1}) return {};
  }
  return transfer;
}

Effects effects_of(const Schedule& schedule, core::ArenaAllocator allocator) {
  constexpr double long_instruction_count = 1 << 18;
  Effects effects{std::pmr::vector<std::int32_t>(allocator)};
  for (const ir::Buffer& buffer : schedule.trace.buffers) {
    if (buffer.kind == ir::Buffer::Kind::argument && buffer.written) {
      effects.written_arguments.push_back(buffer.source);
    }
    // A copy between devices waits for the stream.
    effects.is_long |= buffer.kind != ir::Buffer::Kind::counter && buffer.device != schedule.device;
  }
  double instructions = 0;
  for (const passes::Group& group : schedule.groups) {
    instructions += static_cast<double>(core::numel(group.sizes)) * std::ssize(group.body);
  }
  effects.is_long |= instructions >= long_instruction_count;
  return effects;
}

}  // namespace ridgeline::runtime
