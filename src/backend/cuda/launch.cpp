#include "backend/cuda/launch.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace ridgeline::cuda {

Launch::Launch(Device device, passes::Group group, const GridLimits& limits,
               std::vector<Check> checks)
    : device_(device),
      group_(std::move(group)),
      limits_(limits),
      checks_(std::move(checks)),
      widest_(plan_grid(group_, limits)) {
  std::vector<std::uintptr_t> offsets;
  for (const ir::Access& operand : operands()) offsets.push_back(operand.offset);
  variant_for(offsets.data());
}

std::int64_t Launch::bytes() const {
  // The group and each grid plan have a copy of the body and of the operands.
  const std::size_t each = group_.body.size() * sizeof(ir::Instruction) +
                           group_.operands.size() * sizeof(ir::Access) +
                           widest_.parameters.size() * sizeof(std::uint64_t);
  return static_cast<std::int64_t>(sizeof(Launch) + 2 * each +
                                   variants_.size() * (sizeof(Variant) + each));
}

Launch::Variant& Launch::variant_for(const std::uintptr_t* addresses) {
  int lanes = widest_.spec.lanes;
  for (std::size_t k = 0; k < operands().size(); ++k) {
    const ir::Access& operand = operands()[k];
    if (operand.counter || widest_.spec.operands[k].stepping != Stepping::unit) continue;
    while (lanes > 1 && addresses[k] % (lanes * itemsize(operand.dtype)) != 0) lanes /= 2;
  }
  if (const auto found = variants_.find(lanes); found != variants_.end()) return found->second;
  GridPlan plan = plan_grid(group_, limits_, lanes);
  std::shared_ptr<const Code> code = code_for(device_, plan.spec);
  return variants_.emplace(lanes, Variant{std::move(plan), std::move(code)}).first->second;
}

void Launch::run(const Context& context, const std::uintptr_t* addresses,
                 const std::uint64_t* numbers) {
  auto& [plan, code] = variant_for(addresses);
  if (plan.blocks > INT32_MAX) {
    core::fail<ValueError>("shape {} is too large for one GPU kernel", to_string(plan.sizes));
  }
  const GridParameters at(plan.spec);
  std::uint64_t* const words = plan.parameters.data();
  std::copy_n(addresses, at.operands, words + at.address(0));
  words[at.fault()] = to_address(context.gpu.fault);
  std::copy_n(numbers, at.numbers, words + at.number(0));
  for (const auto& [number, fault] : checks_) words[at.number(number)] = fault;

  boost::container::small_vector<void*, 64> pointers;
  for (std::uint64_t& word : plan.parameters) pointers.push_back(&word);
  driver().cuLaunchKernel(code->function(), plan.blocks, 1, 1, threads_per_block, 1, 1, 0,
                          context.stream, pointers.data(), nullptr);
}

}  // namespace ridgeline::cuda
