#include "runtime/executable.h"

#include <algorithm>
#include <utility>

#include "core/plain.h"

namespace ridgeline::runtime {

using Kind = graph::Buffer::Kind;

Executable::Executable(Schedule schedule)
    : number_program_(std::move(schedule.trace.numbers)),
      numbers_(number_program_.traced_values()),
      generator_draws_(schedule.trace.generator_draws),
      alias_guards_(std::move(schedule.alias_guards)) {
  effects_ = effects_of(schedule);
  const std::vector<graph::Buffer>& buffers = schedule.trace.buffers;
  std::vector<std::int32_t> storage_by_buffer(buffers.size(), -1);
  const auto storage_of = [&](std::int32_t index) {
    if (storage_by_buffer[index] < 0) {
      const graph::Buffer& buffer = buffers[index];
      storage_by_buffer[index] = static_cast<std::int32_t>(storages_.size());
      storages_.push_back({buffer.kind, buffer.source, std::nullopt});
      if (buffer.kind == Kind::result) {
        storages_.back().blueprint.emplace(
            core::Signature{buffer.dtype, {}}, buffer.layout,
            core::numel(buffer.layout.sizes) * itemsize(buffer.dtype));
      }
    }
    return storage_by_buffer[index];
  };

  steps_.reserve(schedule.groups.size());
  auto band = schedule.bands.begin();
  for (std::size_t i = 0; i < schedule.groups.size();) {
    if (band == schedule.bands.end() || band->first_group != i) {
      Step& step = steps_.emplace_back(Step{cpu::Launch(std::move(schedule.loops[i]))});
      for (const graph::Access& operand : std::get<cpu::Launch>(step.launch).plan().operands) {
        step.operands.push_back({storage_of(operand.buffer), operand.offset});
      }
      add_numbers(step, schedule.groups[i++], schedule.trace);
      continue;
    }
    const std::size_t count = band->members.size();
    Step& step =
        steps_.emplace_back(Step{cpu::BandLaunch(*band, std::span(schedule.loops).subspan(i, count),
                                                 std::span(schedule.groups).subspan(i, count))});
    for (const plan::Band::Member& member : (band++)->members) {
      const plan::Group& group = schedule.groups[i++];
      for (std::size_t k = 0; k < group.operands.size(); ++k) {
        const bool in_scratch = member.operands[k].scratch_offset.has_value();
        step.operands.push_back(
            {in_scratch ? Place::scratch : storage_of(group.operands[k].buffer), 0});
      }
      add_numbers(step, group, schedule.trace);
    }
  }
  for (const auto& [index, dtype, layout] : schedule.trace.outputs) {
    const graph::Buffer& buffer = buffers[index];
    outputs_.push_back({storage_of(index), std::nullopt});
    if (layout.offset != 0 || layout.sizes != buffer.layout.sizes ||
        layout.strides != buffer.layout.strides) {
      outputs_.back().view.emplace(
          core::Signature{.dtype = dtype, .device = {}, .read_only = buffer.read_only}, layout, 0);
    }
  }
  for (plan::AliasGuard& guard : alias_guards_) {
    guard.first = storage_of(guard.first);
    guard.second = storage_of(guard.second);
  }
  plan_lifetimes();
  direct_ = find_direct();
}

void Executable::add_numbers(Step& step, const plan::Group& group,
                             const graph::Trace& trace) const {
  for (const plan::Group::NumberUse& use : group.numbers) {
    // Slots are given out in rising order.
    const auto check =
        std::ranges::lower_bound(trace.checks, use.slot, {}, &graph::Trace::Check::slot);
    if (check != trace.checks.end() && check->slot == use.slot) {
      step.checks.push_back({step.number_uses.size(), check->node});
    }
    step.number_uses.push_back(use);
  }
  step.number_bits.resize(step.number_uses.size());
  convert_numbers(step);
}

/// A result is allocated for the first step that touches it and, unless it is an output, freed
/// after the last.
void Executable::plan_lifetimes() {
  std::vector<Step*> last_use(storages_.size(), nullptr);
  for (Step& step : steps_) {
    for (const Place& operand : step.operands) {
      if (operand.storage == Place::scratch || !storages_[operand.storage].blueprint) continue;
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
  Step& step = steps_.front();
  const cpu::Launch* const launch = std::get_if<cpu::Launch>(&step.launch);
  if (launch == nullptr || !launch->single_call() || launch->plan().streaming ||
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

bool Executable::aliases_agree(const graph::Graph& graph,
                               std::span<const Argument> arguments) const {
  const auto address = [&](std::int32_t index) {
    return address_of(graph.external(storages_[index].kind, storages_[index].source, arguments));
  };
  return std::ranges::all_of(alias_guards_, [&](const plan::AliasGuard& guard) {
    return guard.holds(static_cast<std::int64_t>(address(guard.second) - address(guard.first)));
  });
}

bool Executable::take_numbers(std::span<const Argument> arguments) {
  numbers_suit_ = number_program_.run(arguments, numbers_);
  if (!numbers_suit_) return false;
  for (Step& step : steps_) convert_numbers(step);
  return true;
}

void Executable::run(const graph::Graph& graph, std::span<const Argument> arguments,
                     Generator* generator, Tensor* outputs) {
  if (generator_draws_ != 0) {
    Generator& source = generator != nullptr ? *generator : default_generator();
    numbers_[graph::NumberProgram::seed_slot] = source.seed();
    numbers_[graph::NumberProgram::offset_slot] = source.advance(generator_draws_);
    for (Step& step : steps_) convert_numbers(step);
  }
  boost::container::small_vector<Tensor, 8> results(storages_.size());
  const auto tensor_of = [&](std::int32_t index) -> const Tensor& {
    const Storage& storage = storages_[index];
    return storage.blueprint ? results[index]
                             : graph.external(storage.kind, storage.source, arguments);
  };

  const auto start_of = [&](std::int32_t index) -> std::uintptr_t {
    if (index == Place::scratch) return 0;
    const Storage& storage = storages_[index];
    return storage.kind == Kind::counter ? numbers_[storage.source].to_int()
                                         : address_of(tensor_of(index));
  };

  boost::container::small_vector<std::uintptr_t, 16> addresses;
  for (Step& step : steps_) {
    for (const std::int32_t i : step.allocate_before) {
      results[i] = storages_[i].blueprint->allocate();
    }
    addresses.clear();
    for (const auto& [index, offset] : step.operands) addresses.push_back(start_of(index) + offset);
    std::visit([&](const auto& launch) { launch.run(addresses.data(), step.number_bits.data()); },
               step.launch);
    for (const Check& check : step.checks) {
      if (step.number_bits[check.number] == 0) continue;
      convert_numbers(step);
      graph::fail_zero_divisor(graph.nodes[check.node].label);
    }
    for (const std::int32_t i : step.free_after) results[i] = Tensor();
  }

  for (const auto& [index, view] : outputs_) {
    const Storage& storage = storages_[index];
    // No step writes a result that has no elements.
    if (storage.blueprint && !results[index].defined())
      results[index] = storage.blueprint->allocate();
    if (view) {
      *outputs++ = view->view_of(tensor_of(index));
    } else if (storage.blueprint && outputs_.size() == 1) {
      *outputs++ = std::move(results[index]);
    } else {
      *outputs++ = tensor_of(index);
    }
  }
}

}  // namespace ridgeline::runtime
