// Running a band: blocks of rows over threads, and in each block every member in turn.
#pragma once

#include <span>
#include <vector>

#include "backend/cpu/launch.h"
#include "backend/cpu/plan/bands.h"

namespace ridgeline::cpu {

class BandLaunch {
 public:
  /// Takes each member's plan for a whole block.
  BandLaunch(const Band& band, std::span<const LoopPlan> loops,
             std::span<const passes::Group> groups, core::ArenaAllocator allocator);

  /// Each array has the members' entries one after another. An address is that of a buffer, with no
  /// offset; those of operands in the scratch are ignored.
  void run(const std::uintptr_t* addresses, std::uint64_t* numbers) const;

 private:
  /// One member's plan for one size of block.
  struct Block {
    Block(const LoopPlan& plan, core::ArenaAllocator allocator);

    Launch launch;
    std::pmr::vector<std::int64_t> offsets;  ///< of each operand
  };
  struct Member {
    Block whole;
    std::optional<Block> last;  ///< if the last block has fewer rows
    std::size_t number_count;
  };

  void run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                  std::uint64_t* numbers) const;

  std::pmr::vector<Member> members_;
  // These two have the members' operands one after another, as `run` takes them.
  std::pmr::vector<std::optional<std::int64_t>> scratch_offsets_;
  std::pmr::vector<std::int64_t> strides_;  ///< for each of the outer axes, and then for the rows
  std::pmr::vector<std::int64_t> outer_sizes_;
  Axis rows_;
  std::int64_t scratch_bytes_;
  std::int64_t block_count_;
  std::int64_t blocks_per_task_;
  double instructions_per_block_ = 0;
};

}  // namespace ridgeline::cpu
