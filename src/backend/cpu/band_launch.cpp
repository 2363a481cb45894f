#include "backend/cpu/band_launch.h"

#include <memory>
#include <numeric>

#include "core/interrupts.h"

namespace ridgeline::cpu {

BandLaunch::Tile::Tile(const LoopPlan& plan, core::ArenaAllocator allocator)
    : launch(plan, allocator), offsets(allocator) {
  offsets.reserve(plan.operands.size());
  for (const ir::Access& operand : plan.operands) offsets.push_back(operand.offset);
}

BandLaunch::BandLaunch(const Band& band, core::ArenaAllocator allocator)
    : members_(allocator),
      outer_sizes_(band.outer_sizes.begin(), band.outer_sizes.end(), allocator),
      rows_(band.rows),
      scratch_bytes_(band.scratch_bytes),
      tile_count_(band.tile_count()),
      tiles_per_task_(band.tiles_per_task) {
  members_.reserve(band.members.size());
  for (const auto& [operands, whole, last, word_count] : band.members) {
    members_.push_back({Tile(whole, allocator),
                        std::nullopt,
                        word_count,
                        {operands.begin(), operands.end(), allocator}});
    if (last) members_.back().last.emplace(*last, allocator);
    instructions_per_tile_ += members_.back().whole.launch.instructions();
  }
}

ir::Accesses BandLaunch::operands_of(const Band& band) {
  ir::Accesses operands;
  for (const Band::Member& member : band.members) {
    for (std::size_t k = 0; k < member.operands.size(); ++k) {
      if (!member.operands[k].scratch_offset) operands.push_back({member.whole.operands[k].source});
    }
  }
  return operands;
}

void BandLaunch::run(const backend::LaunchArguments& arguments) {
  const std::uintptr_t* const addresses = arguments.addresses;
  std::uint64_t* const words = arguments.words;
  core::interruptible_for(tile_count_, tiles_per_task_, instructions_per_tile_,
                          [=, this](std::int64_t begin, std::int64_t end) {
                            run_tiles(begin, end, addresses, words);
                            finish_streaming();
                          });
}

void BandLaunch::run_tiles(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                           std::uint64_t* words) const {
  constexpr std::uintptr_t line = cache_line_bytes;
  const auto memory = std::make_unique_for_overwrite<char[]>(scratch_bytes_ + line);
  const std::uintptr_t scratch =
      (reinterpret_cast<std::uintptr_t>(memory.get()) + line - 1) & -line;
  Dims corner(outer_sizes_.size() + 1);
  boost::container::small_vector<std::uintptr_t, 16> placed;

  for (std::int64_t tile = begin; tile < end; ++tile) {
    const std::int64_t along_rows = tile % rows_.count;
    corner.back() = along_rows * rows_.tile;
    std::int64_t rest = tile / rows_.count;
    for (std::size_t d = outer_sizes_.size(); d-- > 0; rest /= outer_sizes_[d]) {
      corner[d] = rest % outer_sizes_[d];
    }
    const std::uintptr_t* address = addresses;
    std::uint64_t* own_words = words;
    for (const Member& member : members_) {
      const bool is_short = member.last && along_rows + 1 == rows_.count;
      const auto& [launch, offsets] = is_short ? *member.last : member.whole;
      placed.clear();
      for (const auto& [strides, scratch_offset] : member.operands) {
        const std::int64_t moved =
            std::inner_product(corner.begin(), corner.end(), strides.begin(), std::int64_t{0});
        const std::uintptr_t start =
            scratch_offset ? scratch + *scratch_offset : *address++ + moved;
        placed.emplace_back(start + offsets[placed.size()]);
      }
      launch.run_here(placed.data(), own_words);
      own_words += member.word_count;
    }
  }
}

}  // namespace ridgeline::cpu
