#include "cpu/band_launch.h"

#include <memory>
#include <utility>

#include "ridgeline/threads.h"

namespace ridgeline::cpu {

BandLaunch::BandLaunch(plan::Band band, std::span<plan::LoopPlan> loops,
                       std::span<const plan::Group> groups)
    : band_(std::move(band)) {
  for (std::size_t g = 0; g < loops.size(); ++g) {
    members_.push_back({Launch(std::move(loops[g])), std::nullopt, groups[g].numbers.size()});
    if (auto& loop = band_.members[g].short_block)
      members_.back().short_block.emplace(std::move(*loop));
  }
}

void BandLaunch::run(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
  parallel_for(band_.block_count(), band_.blocks_per_task,
               [=, this](std::int64_t begin, std::int64_t end) {
                 run_blocks(begin, end, addresses, numbers);
                 finish_streaming();
               });
}

void BandLaunch::run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                            std::uint64_t* numbers) const {
  constexpr std::uintptr_t line = plan::cache_line_bytes;
  const auto memory = std::make_unique_for_overwrite<char[]>(band_.scratch_bytes + line);
  const std::uintptr_t scratch =
      (reinterpret_cast<std::uintptr_t>(memory.get()) + line - 1) & -line;
  graph::Dims corner(band_.outer_sizes.size() + 1);
  boost::container::small_vector<std::uintptr_t, 16> placed;

  for (std::int64_t block = begin; block < end; ++block) {
    const std::int64_t along_rows = block % band_.rows.count;
    corner.back() = along_rows * band_.rows.block;
    std::int64_t rest = block / band_.rows.count;
    for (std::size_t d = band_.outer_sizes.size(); d-- > 0; rest /= band_.outer_sizes[d]) {
      corner[d] = rest % band_.outer_sizes[d];
    }
    const std::uintptr_t* address = addresses;
    std::uint64_t* own_numbers = numbers;
    for (std::size_t g = 0; g < members_.size(); ++g) {
      const Member& member = members_[g];
      const bool is_short = member.short_block && along_rows + 1 == band_.rows.count;
      const Launch& launch = is_short ? *member.short_block : member.whole_block;
      placed.clear();
      for (const auto& [strides, scratch_offset] : band_.members[g].operands) {
        std::uintptr_t at = *address++;
        for (std::size_t d = 0; d < corner.size(); ++d) at += corner[d] * strides[d];
        if (scratch_offset) at = scratch + *scratch_offset;
        placed.push_back(at + launch.plan().operands[placed.size()].offset);
      }
      launch.run_here(placed.data(), own_numbers);
      own_numbers += member.number_count;
    }
  }
}

}  // namespace ridgeline::cpu
