// Running an Executable's steps: allocating, launching, and handing over the outputs.

#include "core/gpu/blocks.h"
#include "core/interrupts.h"
#include "core/transfer.h"
#include "runtime/executable.h"

namespace ridgeline::runtime {

using Kind = ir::Buffer::Kind;

class Executable::Run {
 public:
  Run(Executable& plan, const ir::Graph& graph, std::span<const Argument> arguments)
      : plan_(plan), graph_(graph), arguments_(arguments), owned_(plan.storages_.size()) {
    for (std::int32_t i = 0; i < std::ssize(owned_); ++i) {
      if (plan.storages_[i].fetched) owned_[i] = core::on_device(original(i), plan.device_);
    }
  }

  void take(Step& step) {
    for (const std::int32_t i : step.allocate_before) {
      owned_[i] = plan_.storages_[i].blueprint->allocate();
    }
    addresses_.clear();
    for (const auto& [index, offset] : step.operands)
      addresses_.push_back(start_of(index) + offset);
    // The last call may have set one, and then failed or been interrupted.
    for (const Check& check : step.checks) step.number_bits[check.number] = 0;
    std::visit([&](auto& launch) { start(launch, step); }, step.launch);
    for (const Check& check : step.checks) {
      if (step.number_bits[check.number] == 0) continue;
      throw ir::zero_divisor_error(graph_.nodes[check.node].label);
    }
    for (const std::int32_t i : step.free_after) owned_[i] = Tensor();
  }

  Tensor deliver(const Output& output) {
    const Storage& storage = plan_.storages_[output.storage];
    Tensor& result = owned_[output.storage];
    if (storage.blueprint) {
      // No step writes a result that has no elements.
      if (!result.defined()) result = storage.blueprint->allocate();
      if (storage.device != plan_.device_) result = core::on_device(result, storage.device);
      if (!output.view && plan_.outputs_.size() == 1) return std::move(result);
    }
    const Tensor& base = storage.blueprint ? result : original(output.storage);
    return output.view ? output.view->view_of(base) : base;
  }

 private:
  const Tensor& original(std::int32_t index) const {
    const Storage& storage = plan_.storages_[index];
    return graph_.external(storage.kind, storage.source, arguments_);
  }

  const Tensor& tensor_of(std::int32_t index) const {
    return owned_[index].defined() ? owned_[index] : original(index);
  }

  std::uintptr_t start_of(std::int32_t index) const {
    if (index == Place::scratch) return 0;
    const Storage& storage = plan_.storages_[index];
    return storage.kind == Kind::counter ? plan_.numbers_[storage.source].to_int()
                                         : address_of(tensor_of(index));
  }

  template <class OnHost>
  void start(OnHost& launch, Step& step) {
    launch.run(addresses_.data(), step.number_bits.data());
  }

  void start(GpuLaunch& launch, Step& step) {
    const cuda::Context context(plan_.device_);
    // Any of the caller's tensors may be reached through another that it overlaps.
    for (const passes::AliasGuard& guard : plan_.alias_guards_) {
      if (!guard.overlaps_at(guard.distance)) continue;
      for (const std::int32_t index : {guard.first, guard.second})
        cuda::use(context, original(index));
    }
    for (const auto& [index, offset] : step.operands) {
      if (plan_.storages_[index].kind != Kind::counter) cuda::use(context, tensor_of(index));
    }
    launch->run(context, addresses_.data(), step.number_bits.data());
  }

  void start(Transfer& transfer, Step& step) {
    const auto bytes_of = [&](const Place& place) {
      return core::BytesOf{tensor_of(place.storage), place.offset};
    };
    core::copy_bytes(bytes_of(step.operands[0]), bytes_of(step.operands[1]), transfer.bytes);
  }

  Executable& plan_;
  const ir::Graph& graph_;
  std::span<const Argument> arguments_;
  boost::container::small_vector<Tensor, 8> owned_;  ///< results, and copies of fetched inputs
  boost::container::small_vector<std::uintptr_t, 16> addresses_;
};

void Executable::run(const ir::Graph& graph, std::span<const Argument> arguments,
                     Generator* generator, Tensor* outputs) {
  if (generator_draws_ != 0) {
    Generator& source = generator != nullptr ? *generator : default_generator();
    numbers_[ir::NumberProgram::seed_slot] = source.seed();
    numbers_[ir::NumberProgram::offset_slot] = source.advance(generator_draws_);
    for (Step& step : steps_) convert_numbers(step);
  }
  Run run(*this, graph, arguments);
  for (Step& step : steps_) {
    if (effects_.is_long && steps_.size() > 1) core::poll_if_due();
    run.take(step);
  }
  for (const Output& output : outputs_) *outputs++ = run.deliver(output);
}

}  // namespace ridgeline::runtime
