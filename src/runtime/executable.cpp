#include "runtime/executable.h"

#include <utility>

#include "core/debug.h"
#include "core/interrupts.h"
#include "core/plain.h"
#include "ir/queries.h"

namespace ridgeline::runtime {
namespace {

Effects effects_of(const Schedule& schedule, core::ArenaAllocator allocator) {
  // A call with this many instructions, counted for each element, takes some microseconds.
  constexpr double long_instruction_count = 1 << 18;
  const std::vector<std::size_t> written = ir::written_arguments(schedule.program);
  Effects effects{{written.begin(), written.end(), allocator},
                  std::pmr::vector<NewResult>(allocator)};
  // A copy between devices waits.
  for (const ir::Buffer& buffer : schedule.program.buffers)
    effects.is_long |= buffer.device != schedule.device;
  double instructions = 0;
  for (const ir::Statement& it : schedule.program.statements) {
    instructions += static_cast<double>(core::numel(it.domain.sizes)) * std::ssize(it.body);
  }
  effects.is_long |= instructions >= long_instruction_count;
  return effects;
}

}  // namespace

Executable::Executable(const ir::Graph& graph, const Schedule& schedule,
                       core::ArenaAllocator allocator)
    : device_(schedule.device),
      number_program_(schedule.program.numbers, allocator),
      numbers_(number_program_.initial_values(), allocator),
      generator_draws_(schedule.program.generator_draws),
      spans_(schedule.alias_guards.spans.begin(), schedule.alias_guards.spans.end(), allocator),
      aliases_(schedule.alias_guards.aliases.begin(), schedule.alias_guards.aliases.end(),
               allocator),
      overlapping_(allocator),
      new_results_(allocator),
      storages_(allocator),
      actions_(allocator),
      outputs_(allocator),
      effects_(effects_of(schedule, allocator)) {
  const std::vector<ir::Buffer>& buffers = schedule.program.buffers;
  std::vector<std::optional<std::int32_t>> storage_by_buffer(buffers.size());
  boost::container::small_vector<const ir::Buffer*, 8> stored;
  const auto storage_of = [&](std::int32_t buffer) {
    if (!storage_by_buffer[buffer]) {
      storage_by_buffer[buffer] = static_cast<std::int32_t>(stored.size());
      stored.push_back(&buffers[buffer]);
    }
    return *storage_by_buffer[buffer];
  };

  actions_.reserve(schedule.launches.size());
  for (const auto& plan : schedule.launches) {
    core::poll_if_due();  // Each launch may compile.
    Action& action = actions_.emplace_back(allocator);
    action.launch = plan->compile(graph, allocator);
    action.operands.reserve(plan->operands.size());
    for (const ir::Access& access : plan->operands) {
      if (const ir::Strided* const it = access.memory()) {
        action.operands.push_back({ir::Strided{storage_of(it->buffer), it->dtype}, access.offset});
      } else {
        action.operands.push_back({std::get<ir::Counted>(access.source), access.offset});
      }
    }
    for (const ir::Statement& it : plan->statements)
      action.words.insert(action.words.end(), it.words.begin(), it.words.end());
    action.word_bits.resize(action.words.size());
    for (std::size_t i = 0; i < action.words.size(); ++i) {
      if (std::holds_alternative<ir::Check>(action.words[i])) action.checks.push_back(i);
    }
  }
  outputs_.reserve(schedule.program.outputs.size());
  for (const auto& [index, dtype, layout] : schedule.program.outputs) {
    const ir::Buffer& buffer = buffers[index];
    outputs_.push_back({storage_of(index), std::nullopt});
    add_new_result(storage_of(index), buffer);
    if (buffer.shift || dtype != buffer.dtype || layout.offset != 0 ||
        layout.sizes != buffer.layout.sizes || layout.strides != buffer.layout.strides) {
      outputs_.back().view.emplace(
          core::Signature{.dtype = dtype, .device = buffer.device, .read_only = buffer.read_only},
          layout, 0);
    }
  }
  for (passes::Span& span : spans_) span.buffer = storage_of(span.buffer);
  for (passes::Alias& alias : aliases_) {
    alias.buffer = storage_of(alias.buffer);
    alias.through = storage_of(alias.through);
    overlapping_.insert(overlapping_.end(), {alias.through, alias.buffer});
  }
  storages_.reserve(stored.size());
  for (const ir::Buffer* buffer : stored) {
    storages_.push_back({buffer->origin, buffer->device});
    if (buffer->shift) storages_.back().shift_slot = buffer->shift->bytes.slot;
    has_shifts_ |= buffer->shift.has_value();
    if (buffer->is_external()) continue;
    storages_.back().blueprint.emplace(core::Signature{buffer->dtype, device_}, buffer->layout,
                                       core::numel(buffer->layout.sizes) * itemsize(buffer->dtype));
  }
  convert_numbers();
  plan_lifetimes(schedule);
  direct_ = find_direct();
}

std::int64_t Executable::heap_bytes() const {
  std::int64_t bytes = 0;
  for (const Action& action : actions_) bytes += action.launch->heap_bytes();
  return bytes;
}

void Executable::add_new_result(std::int32_t storage, const ir::Buffer& buffer) {
  const core::Layout& layout = buffer.layout;
  if (device_ == Device{} || buffer.device != device_ || buffer.is_external() ||
      layout.offset != 0 || core::numel(layout.sizes) == 0 ||
      std::ranges::count(new_results_, storage) > 0)
    return;
  new_results_.push_back(storage);
  effects_.new_results.push_back({layout, buffer.dtype});
}

/// A buffer is allocated for the first launch that touches it and, unless it is an output, freed
/// after the last.
void Executable::plan_lifetimes(const Schedule& schedule) {
  std::vector<Action*> last_use(storages_.size(), nullptr);
  for (std::size_t i = 0; i < actions_.size(); ++i) {
    for (const Operand& operand : actions_[i].operands) {
      const auto* const memory = std::get_if<ir::Strided>(&operand.source);
      if (memory == nullptr) continue;
      Storage& storage = storages_[memory->buffer];
      if (!storage.blueprint) {
        storage.fetched |= storage.device != device_ && !schedule.launches[i]->reads_other_devices;
      } else if (std::exchange(last_use[memory->buffer], &actions_[i]) == nullptr) {
        actions_[i].allocate_before.push_back(memory->buffer);
      }
    }
  }
  for (const Output& output : outputs_) last_use[output.storage] = nullptr;
  for (std::int32_t i = 0; i < std::ssize(last_use); ++i) {
    if (last_use[i] != nullptr) last_use[i]->free_after.push_back(i);
  }
  std::int64_t bytes = 0;
  for (const Action& action : actions_) {
    for (const std::int32_t i : action.allocate_before)
      bytes += last_use[i] != nullptr ? storages_[i].blueprint->bytes() : 0;
    effects_.scratch_bytes = std::max(effects_.scratch_bytes, bytes);
    for (const std::int32_t i : action.free_after) bytes -= storages_[i].blueprint->bytes();
  }
}

std::optional<Executable::Direct> Executable::find_direct() {
  if (actions_.size() != 1 || outputs_.size() != 1 || outputs_[0].view || generator_draws_ != 0 ||
      std::ranges::any_of(storages_, [&](const Storage& it) { return it.device != device_; })) {
    return std::nullopt;
  }
  Action& action = actions_.front();
  const std::optional<backend::DirectCall> call = action.launch->direct_call();
  if (!call || !action.checks.empty() || action.operands.size() > Direct::max_reads + 1)
    return std::nullopt;
  const auto in_argument = [&](const Operand& operand) -> std::optional<Direct::InArgument> {
    const auto* const memory = std::get_if<ir::Strided>(&operand.source);
    const auto* const argument =
        memory ? std::get_if<ir::FromArgument>(&storages_[memory->buffer].origin) : nullptr;
    if (argument == nullptr) return std::nullopt;
    return Direct::InArgument{argument->position, shift_of(memory->buffer) + operand.offset};
  };
  const Operand& write = action.operands.front();
  const std::optional<core::Blueprint>& blueprint = storages_[outputs_[0].storage].blueprint;
  if (std::get<ir::Strided>(write.source).buffer != outputs_[0].storage ||
      !(blueprint || in_argument(write)))
    return std::nullopt;
  Direct direct{*call, blueprint ? &*blueprint : nullptr, action.word_bits.data(),
                in_argument(write).value_or(Direct::InArgument{0, write.offset})};
  for (const Operand& read : std::span(action.operands).subspan(1)) {
    if (!in_argument(read)) return std::nullopt;
    direct.reads[direct.read_count++] = *in_argument(read);
  }
  return direct;
}

void Executable::convert_numbers() {
  for (Action& action : actions_) {
    for (std::size_t i = 0; i < action.words.size(); ++i) {
      const auto* const use = std::get_if<ir::NumberUse>(&action.words[i]);
      action.word_bits[i] = use != nullptr ? core::to_bits(use->dtype, numbers_[use->slot]) : 0;
    }
  }
}

bool Executable::aliases_agree(const ir::Graph& graph, std::span<const Argument> arguments) {
  const auto address = [&](std::int32_t index) {
    const Tensor& tensor = graph.external(storages_[index].origin, arguments);
    return static_cast<std::int64_t>(address_of(tensor)) + shift_of(index);
  };
  const auto has_its_distance = [&](const passes::Alias& it) {
    return address(it.buffer) - address(it.through) == it.distance;
  };
  for (passes::Span& span : spans_) span.address = address(span.buffer);
  const bool agree =
      std::ranges::all_of(aliases_, has_its_distance) && sort_and_check_apart(spans_);
  if (!agree && core::debug().log)
    core::write_log("guard failed: a plan's tensors overlap otherwise");
  return agree;
}

bool Executable::take_numbers(std::span<const Argument> arguments) {
  numbers_suit_ = number_program_.run(arguments, numbers_);
  if (numbers_suit_) convert_numbers();
  if (numbers_suit_ && has_shifts_ && direct_) direct_ = find_direct();
  if (!numbers_suit_ && core::debug().log)
    core::write_log("guard failed: a number that shaped a plan has changed");
  return numbers_suit_;
}

}  // namespace ridgeline::runtime
