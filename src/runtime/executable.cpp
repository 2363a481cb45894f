#include "runtime/executable.h"

#include <algorithm>
#include <utility>

#include "core/interrupts.h"
#include "core/plain.h"

namespace ridgeline::runtime {

using Kind = ir::Buffer::Kind;

Executable::Step::Step(core::ArenaAllocator allocator)
    : operands(allocator),
      checks(allocator),
      number_uses(allocator),
      number_bits(allocator),
      allocate_before(allocator),
      free_after(allocator) {}

Executable::Executable(const ir::Graph& graph, const Schedule& schedule,
                       core::ArenaAllocator allocator)
    : device_(schedule.device),
      number_program_(schedule.trace.numbers, allocator),
      numbers_(number_program_.traced_values(), allocator),
      generator_draws_(schedule.trace.generator_draws),
      alias_guards_(schedule.alias_guards.begin(), schedule.alias_guards.end(), allocator),
      storages_(allocator),
      steps_(allocator),
      outputs_(allocator),
      effects_(effects_of(schedule, allocator)) {
  const std::vector<ir::Buffer>& buffers = schedule.trace.buffers;
  std::vector<std::int32_t> storage_by_buffer(buffers.size(), -1);
  std::vector<const ir::Buffer*> stored;
  const auto storage_of = [&](std::int32_t index) {
    if (storage_by_buffer[index] < 0) {
      storage_by_buffer[index] = static_cast<std::int32_t>(stored.size());
      stored.push_back(&buffers[index]);
    }
    return storage_by_buffer[index];
  };

  std::size_t step_count = schedule.groups.size();
  for (const cpu::Band& band : schedule.bands) step_count -= band.members.size() - 1;
  steps_.reserve(step_count);
  auto band = schedule.bands.begin();
  for (std::size_t i = 0; i < schedule.groups.size();) {
    core::poll_if_due();  // Each step may compile.
    if (band != schedule.bands.end() && band->first_group == i) {
      steps_.push_back(plan_band(schedule, *band));
      i += (band++)->members.size();
    } else {
      steps_.push_back(plan_group(graph, schedule, i++));
    }
    for (Place& operand : steps_.back().operands) {
      if (operand.storage != Place::scratch) operand.storage = storage_of(operand.storage);
    }
  }
  outputs_.reserve(schedule.trace.outputs.size());
  for (const auto& [index, dtype, layout] : schedule.trace.outputs) {
    const ir::Buffer& buffer = buffers[index];
    outputs_.push_back({storage_of(index), std::nullopt});
    if (layout.offset != 0 || layout.sizes != buffer.layout.sizes ||
        layout.strides != buffer.layout.strides) {
      outputs_.back().view.emplace(
          core::Signature{.dtype = dtype, .device = buffer.device, .read_only = buffer.read_only},
          layout, 0);
    }
  }
  for (passes::AliasGuard& guard : alias_guards_) {
    guard.first = storage_of(guard.first);
    guard.second = storage_of(guard.second);
  }
  storages_.reserve(stored.size());
  for (const ir::Buffer* buffer : stored) {
    storages_.push_back({buffer->kind, buffer->source, buffer->device});
    if (buffer->kind != Kind::result) continue;
    storages_.back().blueprint.emplace(core::Signature{buffer->dtype, device_}, buffer->layout,
                                       core::numel(buffer->layout.sizes) * itemsize(buffer->dtype));
  }
  plan_lifetimes();
  direct_ = find_direct();
}

std::int64_t Executable::heap_bytes() const {
  std::int64_t bytes = 0;
  for (const Step& step : steps_) {
    if (const auto* const launch = std::get_if<GpuLaunch>(&step.launch))
      bytes += (*launch)->bytes();
  }
  return bytes;
}

/// The step's places name buffers, and not yet storages.
Executable::Step Executable::plan_group(const ir::Graph& graph, const Schedule& schedule,
                                        std::size_t index) const {
  const passes::Group& group = schedule.groups[index];
  Step step(steps_.get_allocator());
  add_numbers(step, {&group, 1}, schedule.trace);
  std::span<const ir::Access> operands;
  if (const std::optional<Transfer> transfer = as_transfer(schedule, group)) {
    operands = step.launch.emplace<Transfer>(*transfer).operands;
  } else if (device_ == Device{}) {
    step.launch.emplace<cpu::Launch>(schedule.loops[index], steps_.get_allocator());
    operands = schedule.loops[index].operands;
  } else {
    std::vector<cuda::Launch::Check> checks;
    for (const auto& [number, node] : step.checks) {
      checks.push_back(
          {number, cuda::fault_code(ir::zero_divisor_error(graph.nodes[node].label).what())});
    }
    step.checks.clear();
    auto launch = std::make_unique<cuda::Launch>(device_, group, schedule.grid_limits, checks);
    operands = launch->operands();
    step.launch = std::move(launch);
  }
  step.operands.reserve(operands.size());
  for (const ir::Access& operand : operands)
    step.operands.push_back({operand.buffer, operand.offset});
  return step;
}

/// Here too, the step's places name buffers.
Executable::Step Executable::plan_band(const Schedule& schedule, const cpu::Band& band) const {
  const auto groups = std::span(schedule.groups).subspan(band.first_group, band.members.size());
  const auto loops = std::span(schedule.loops).subspan(band.first_group, band.members.size());
  Step step(steps_.get_allocator());
  add_numbers(step, groups, schedule.trace);
  step.launch.emplace<cpu::BandLaunch>(band, loops, groups, steps_.get_allocator());
  std::vector<Place> operands;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (std::size_t k = 0; k < groups[g].operands.size(); ++k) {
      const bool in_scratch = band.members[g].operands[k].scratch_offset.has_value();
      operands.push_back({in_scratch ? Place::scratch : groups[g].operands[k].buffer, 0});
    }
  }
  step.operands.assign(operands.begin(), operands.end());
  return step;
}

void Executable::add_numbers(Step& step, std::span<const passes::Group> groups,
                             const ir::Trace& trace) const {
  std::size_t count = 0;
  for (const passes::Group& group : groups) count += group.numbers.size();
  step.number_uses.reserve(count);
  for (const passes::Group& group : groups) {
    for (const passes::Group::NumberUse& use : group.numbers) {
      // Slots are given out in rising order.
      const auto check =
          std::ranges::lower_bound(trace.checks, use.slot, {}, &ir::Trace::Check::slot);
      if (check != trace.checks.end() && check->slot == use.slot) {
        step.checks.push_back({step.number_uses.size(), check->node});
      }
      step.number_uses.push_back(use);
    }
  }
  step.number_bits.resize(count);
  convert_numbers(step);
}

/// A result is allocated for the first step that touches it and, unless it is an output, freed
/// after the last.
void Executable::plan_lifetimes() {
  std::vector<Step*> last_use(storages_.size(), nullptr);
  for (Step& step : steps_) {
    for (const Place& operand : step.operands) {
      if (operand.storage == Place::scratch) continue;
      Storage& storage = storages_[operand.storage];
      storage.fetched |= (storage.kind == Kind::argument || storage.kind == Kind::captured) &&
                         storage.device != device_ &&
                         !std::holds_alternative<Transfer>(step.launch);
      if (!storage.blueprint) continue;
      if (std::exchange(last_use[operand.storage], &step) == nullptr) {
        step.allocate_before.push_back(operand.storage);
      }
    }
  }
  for (const Output& output : outputs_) last_use[output.storage] = nullptr;
  for (std::int32_t i = 0; i < std::ssize(last_use); ++i) {
    if (last_use[i] != nullptr) last_use[i]->free_after.push_back(i);
  }
}

std::optional<Executable::Direct> Executable::find_direct() {
  if (steps_.size() != 1 || outputs_.size() != 1 || outputs_[0].view || generator_draws_ != 0) {
    return std::nullopt;
  }
  if (std::ranges::any_of(storages_, [](const Storage& it) { return it.device != Device{}; })) {
    return std::nullopt;
  }
  Step& step = steps_.front();
  const cpu::Launch* const launch = std::get_if<cpu::Launch>(&step.launch);
  if (launch == nullptr || !launch->single_call() || launch->is_streaming() ||
      !step.checks.empty()) {
    return std::nullopt;
  }
  const Place& written = step.operands.front();
  const Storage& output = storages_[written.storage];
  if (written.storage != outputs_[0].storage || output.kind == Kind::captured ||
      step.operands.size() > Direct::max_reads + 1) {
    return std::nullopt;
  }
  Direct direct{*launch->single_call(), output.blueprint ? &*output.blueprint : nullptr,
                step.number_bits.data(), Place{output.source, written.offset}};
  for (const auto& [storage, offset] : std::span(step.operands).subspan(1)) {
    if (storages_[storage].kind != Kind::argument) return std::nullopt;
    direct.reads[direct.read_count++] = {storages_[storage].source, offset};
  }
  return direct;
}

void Executable::convert_numbers(Step& step) const {
  for (std::size_t i = 0; i < step.number_uses.size(); ++i) {
    step.number_bits[i] =
        core::to_bits(step.number_uses[i].dtype, numbers_[step.number_uses[i].slot]);
  }
}

bool Executable::aliases_agree(const ir::Graph& graph, std::span<const Argument> arguments) const {
  const auto address = [&](std::int32_t index) {
    return address_of(graph.external(storages_[index].kind, storages_[index].source, arguments));
  };
  return std::ranges::all_of(alias_guards_, [&](const passes::AliasGuard& guard) {
    return guard.holds(static_cast<std::int64_t>(address(guard.second) - address(guard.first)));
  });
}

bool Executable::take_numbers(std::span<const Argument> arguments) {
  numbers_suit_ = number_program_.run(arguments, numbers_);
  if (!numbers_suit_) return false;
  for (Step& step : steps_) convert_numbers(step);
  return true;
}

}  // namespace ridgeline::runtime
