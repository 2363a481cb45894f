#include "backend/cpu/band_launch.h"

#include <memory>

#include "core/interrupts.h"

namespace ridgeline::cpu {

BandLaunch::Block::Block(const LoopPlan& plan, core::ArenaAllocator allocator)
    : launch(plan, allocator), offsets(allocator) {
  offsets.reserve(plan.operands.size());
  for (const ir::Access& operand : plan.operands) offsets.push_back(operand.offset);
}

BandLaunch::BandLaunch(const Band& band, std::span<const LoopPlan> loops,
                       std::span<const passes::Group> groups, core::ArenaAllocator allocator)
    : members_(allocator),
      scratch_offsets_(allocator),
      strides_(allocator),
      outer_sizes_(band.outer_sizes.begin(), band.outer_sizes.end(), allocator),
      rows_(band.rows),
      scratch_bytes_(band.scratch_bytes),
      block_count_(band.block_count()),
      blocks_per_task_(band.blocks_per_task) {
  std::size_t operand_count = 0;
  for (const Band::Member& member : band.members) operand_count += member.operands.size();
  members_.reserve(loops.size());
  scratch_offsets_.reserve(operand_count);
  strides_.reserve(operand_count * (outer_sizes_.size() + 1));
  for (std::size_t g = 0; g < loops.size(); ++g) {
    const auto& [operands, short_block] = band.members[g];
    members_.push_back({Block(loops[g], allocator), std::nullopt, groups[g].numbers.size()});
    if (short_block) members_.back().last.emplace(*short_block, allocator);
    instructions_per_block_ += members_.back().whole.launch.instructions();
    for (const auto& [strides, scratch_offset] : operands) {
      strides_.insert(strides_.end(), strides.begin(), strides.end());
      scratch_offsets_.push_back(scratch_offset);
    }
  }
}

void BandLaunch::run(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
  core::interruptible_for(block_count_, blocks_per_task_, instructions_per_block_,
                          [=, this](std::int64_t begin, std::int64_t end) {
                            run_blocks(begin, end, addresses, numbers);
                            finish_streaming();
                          });
}

void BandLaunch::run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                            std::uint64_t* numbers) const {
  constexpr std::uintptr_t line = cache_line_bytes;
  const auto memory = std::make_unique_for_overwrite<char[]>(scratch_bytes_ + line);
  const std::uintptr_t scratch =
      (reinterpret_cast<std::uintptr_t>(memory.get()) + line - 1) & -line;
  core::Dims corner(outer_sizes_.size() + 1);
  boost::container::small_vector<std::uintptr_t, 16> placed;

  for (std::int64_t block = begin; block < end; ++block) {
    const std::int64_t along_rows = block % rows_.count;
    corner.back() = along_rows * rows_.block;
    std::int64_t rest = block / rows_.count;
    for (std::size_t d = outer_sizes_.size(); d-- > 0; rest /= outer_sizes_[d]) {
      corner[d] = rest % outer_sizes_[d];
    }
    std::size_t operand = 0;
    const std::int64_t* stride = strides_.data();
    std::uint64_t* own_numbers = numbers;
    for (const Member& member : members_) {
      const bool is_short = member.last && along_rows + 1 == rows_.count;
      const auto& [launch, offsets] = is_short ? *member.last : member.whole;
      placed.clear();
      for (const std::int64_t offset : offsets) {
        std::uintptr_t at = addresses[operand];
        for (const std::int64_t index : corner) at += index * *stride++;
        if (const auto& scratch_offset = scratch_offsets_[operand++])
          at = scratch + *scratch_offset;
        placed.push_back(at + offset);
      }
      launch.run_here(placed.data(), own_numbers);
      own_numbers += member.number_count;
    }
  }
}

}  // namespace ridgeline::cpu
