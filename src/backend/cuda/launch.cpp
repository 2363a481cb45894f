#include "backend/cuda/launch.h"

#include "backend/cuda/plan/loops.h"
#include "core/fail.h"
#include "core/gpu/blocks.h"
#include "core/gpu/capture.h"
#include "core/gpu/context.h"
#include "core/match.h"
#include "ridgeline/factories.h"

namespace ridgeline::cuda {
namespace {

/// Adds an odd number to an int64 in place. With this one, 2^64 over the golden ratio, the seeds of
/// later replays stay far from each other and from small numbers.
ir::Statement step_of_seed_shift() {
  constexpr std::uint64_t step = 0x9E3779B97F4A7C15;
  const ir::Access cell{ir::Strided{0, DType::int64}};
  return {.domain = {},
          .operands = {cell, cell},
          .body = {{ir::inst::Load{1}, DType::int64},
                   {ir::inst::Constant{step}, DType::int64},
                   {ir::inst::Apply{ir::Primitive::add}, DType::int64, {0, 1}},
                   {ir::inst::Store{0}, DType::int64, {2}}}};
}

}  // namespace

GridLaunch::GridLaunch(const ir::Graph& graph, const Work& work, GridPlan widest, Device device)
    : grid_(work.grid), widest_(std::move(widest)), device_(device) {
  std::size_t position = 0;
  for (const ir::Statement& statement : work.statements) {
    for (const ir::Word& word : statement.words) {
      core::match(
          word,
          [&](const ir::Check& it) {
            checks_.push_back(
                {position, it.fault, fault_code(it.fault, graph.nodes[it.node].label)});
          },
          [&](const ir::NumberUse& it) { number_slots_.emplace_back(position, it.slot); });
      ++position;
    }
  }
  std::vector<std::uintptr_t> offsets;
  for (const ir::Access& operand : widest_.operands) offsets.push_back(operand.offset);
  variant_for({lanes_for(offsets.data()), {}});
}

void GridLaunch::run(const backend::LaunchArguments& arguments) {
  const Context context(device_);
  for (const Tensor* const tensor : arguments.tensors) use(context, *tensor);
  std::vector<std::size_t> shifted;
  for (const auto& [word, slot] : number_slots_) {
    if (context.capture != nullptr && std::ranges::count(arguments.fresh_seeds, slot) > 0)
      shifted.push_back(word);
  }
  auto& [plan, code] = variant_for({lanes_for(arguments.addresses), shifted});
  if (plan.blocks > INT32_MAX)
    fail<ValueError>("shape {} is too large for one GPU kernel", to_string(plan.sizes));
  if (context.capture != nullptr) context.capture->keep(code);

  const GridParameters at(plan.spec);
  std::uint64_t* const parameters = plan.parameters.data();
  std::copy_n(arguments.addresses, at.operands, parameters + at.address(0));
  parameters[at.fault()] = to_address(context.gpu.fault);
  if (!shifted.empty()) parameters[at.seed_shift()] = to_address(seed_shift(context).data());
  std::copy_n(arguments.words, at.words, parameters + at.word(0));
  for (const auto& [word, fault, number] : checks_)
    parameters[at.word(word)] =
        arguments.asserts && fault != core::Fault::zero_divisor ? 0 : number;

  boost::container::small_vector<void*, 64> pointers;
  for (std::uint64_t& parameter : plan.parameters) pointers.push_back(&parameter);
  driver().cuLaunchKernel(code->function(), plan.blocks, 1, 1, plan.spec.threads, 1, 1, 0,
                          context.stream, pointers.data(), nullptr);
}

/// The first time, this also adds the CUDA kernel that steps it to the graph.
const Tensor& GridLaunch::seed_shift(const Context& context) const {
  Tensor& shift = context.capture->seed_shift(context.stream);
  if (shift.defined()) return shift;
  const Tensor made = empty({}, DType::int64, device_);
  driver().cuMemsetD8Async(to_address(made.data()), 0, sizeof(std::int64_t),
                           context.gpu.own_stream);
  driver().cuStreamSynchronize(context.gpu.own_stream);
  const Work work{{}, std::bind_front(plan_loop, step_of_seed_shift(), backend::Hardware{})};
  const std::array<std::uintptr_t, 2> addresses{to_address(made.data()), to_address(made.data())};
  GridLaunch({}, work, work.grid(1), device_).run({addresses.data(), nullptr, {}});
  return shift = made;
}

std::int64_t GridLaunch::heap_bytes() const {
  // The planner and each grid plan have a copy of the bodies and of the operands.
  std::size_t each = widest_.operands.size() * sizeof(ir::Access) +
                     widest_.parameters.size() * sizeof(std::uint64_t);
  for (const GridSpec::Stage& stage : widest_.spec.stages)
    each += stage.body.size() * sizeof(ir::Instruction);
  return static_cast<std::int64_t>(2 * each + variants_.size() * (sizeof(Variant) + each));
}

int GridLaunch::lanes_for(const std::uintptr_t* addresses) const {
  const GridSpec& spec = widest_.spec;
  int lanes = std::max(spec.lanes, spec.tile.lanes);
  for (std::size_t k = 0; k < widest_.operands.size(); ++k) {
    const ir::Access& operand = widest_.operands[k];
    if (!operand.memory()) continue;
    while (lanes > 1 &&
           addresses[k] % (std::min(lanes, spec.access_lanes(k)) * operand.unit()) != 0)
      lanes /= 2;
  }
  return lanes;
}

GridLaunch::Variant& GridLaunch::variant_for(const Key& key) {
  if (const auto found = variants_.find(key); found != variants_.end()) return found->second;
  GridPlan plan = grid_(key.first);
  plan.spec.shifted_words = key.second;
  std::shared_ptr<const Code> code = code_for(device_, plan.spec);
  return variants_.emplace(key, Variant{std::move(plan), std::move(code)}).first->second;
}

}  // namespace ridgeline::cuda
