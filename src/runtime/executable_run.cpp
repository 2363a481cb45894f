// Running an Executable: allocating, launching, and handing over the outputs.

#include "core/interrupts.h"
#include "core/match.h"
#include "core/transfer.h"
#include "runtime/executable.h"

namespace ridgeline::runtime {

class Executable::Run {
 public:
  Run(Executable& plan, const ir::Graph& graph, std::span<const Argument> arguments,
      const Tensor* outputs, const GpuCall& on_gpu)
      : plan_(plan),
        graph_(graph),
        arguments_(arguments),
        asserts_(on_gpu.asserts),
        owned_(plan.storages_.size()) {
    for (std::int32_t i = 0; i < std::ssize(owned_); ++i) {
      if (plan.storages_[i].fetched) owned_[i] = core::on_device(original(i), plan.device_);
    }
    for (std::size_t i = 0; i < plan.outputs_.size(); ++i) {
      if (outputs[i].defined()) owned_[plan.outputs_[i].storage] = outputs[i];
    }
    for (std::size_t i = 0; i < on_gpu.results.size(); ++i)
      owned_[plan.new_results_[i]] = on_gpu.results[i];
    if (on_gpu.drawn_seed) {
      for (const std::int32_t slot : plan.number_program_.slots_of_argument(*on_gpu.drawn_seed))
        fresh_seeds_.push_back(slot);
    }
  }

  void perform(Action& action, ScratchAllocator allocator) {
    for (const std::int32_t i : action.allocate_before) {
      if (owned_[i].defined()) continue;
      const core::Blueprint& blueprint = *plan_.storages_[i].blueprint;
      owned_[i] = allocator != nullptr ? allocator(blueprint) : blueprint.allocate();
    }
    addresses_.clear();
    tensors_.clear();
    for (const Operand& it : action.operands) addresses_.emplace_back(start_of(it) + it.offset);
    for (const std::int32_t i : plan_.overlapping_) tensors_.emplace_back(&original(i));
    // The last call may have set a check's word, and then failed or been interrupted.
    for (const std::size_t i : action.checks) action.word_bits[i] = 0;
    action.launch->run({addresses_.data(),
                        action.word_bits.data(),
                        {tensors_.data(), tensors_.size()},
                        {fresh_seeds_.data(), fresh_seeds_.size()},
                        asserts_});
    for (const std::size_t i : action.checks) {
      if (action.word_bits[i] != 0)
        raise(graph_, std::get<ir::Check>(action.words[i]), action.word_bits[i]);
    }
    for (const std::int32_t i : action.free_after) owned_[i] = Tensor();
  }

  Tensor deliver(const Output& output) {
    const Storage& storage = plan_.storages_[output.storage];
    Tensor& result = owned_[output.storage];
    if (storage.blueprint) {
      // No launch writes a result that has no elements.
      if (!result.defined()) result = storage.blueprint->allocate();
      if (storage.device != plan_.device_) result = core::on_device(result, storage.device);
      if (!output.view && plan_.outputs_.size() == 1) return std::move(result);
    }
    const Tensor& base = storage.blueprint ? result : original(output.storage);
    return output.view ? output.view->view_of(base, plan_.shift_of(output.storage)) : base;
  }

 private:
  const Tensor& original(std::int32_t index) const {
    return graph_.external(plan_.storages_[index].origin, arguments_);
  }

  /// Also adds the operand's tensor to the launch's.
  std::uintptr_t start_of(const Operand& operand) {
    return core::match(
        operand.source,
        [&](ir::Counted it) -> std::uintptr_t { return plan_.numbers_[it.start_slot].to_int(); },
        [&](ir::Strided it) {
          const Tensor& tensor =
              owned_[it.buffer].defined() ? owned_[it.buffer] : original(it.buffer);
          tensors_.emplace_back(&tensor);
          return address_of(tensor) + plan_.shift_of(it.buffer);
        });
  }

  Executable& plan_;
  const ir::Graph& graph_;
  std::span<const Argument> arguments_;
  bool asserts_;
  boost::container::small_vector<Tensor, 8> owned_;  ///< results, and copies of fetched inputs
  boost::container::small_vector<std::uintptr_t, 16> addresses_;
  boost::container::small_vector<const Tensor*, 16> tensors_;
  boost::container::small_vector<std::int32_t, 2> fresh_seeds_{ir::NumberProgram::seed_slot};
};

[[gnu::flatten]] void Executable::run(const ir::Graph& graph, std::span<const Argument> arguments,
                                      Generator* generator, Tensor* outputs, const GpuCall& on_gpu,
                                      ScratchAllocator allocator) {
  if (generator_draws_ != 0) {
    Generator& source = generator != nullptr ? *generator : default_generator();
    numbers_[ir::NumberProgram::seed_slot] = source.seed();
    numbers_[ir::NumberProgram::offset_slot] = source.advance(generator_draws_);
    convert_numbers();
  }
  Run run(*this, graph, arguments, outputs, on_gpu);
  for (Action& action : actions_) {
    if (effects_.is_long && actions_.size() > 1) core::poll_if_due();
    run.perform(action, allocator);
  }
  for (const Output& output : outputs_) *outputs++ = run.deliver(output);
}

}  // namespace ridgeline::runtime
