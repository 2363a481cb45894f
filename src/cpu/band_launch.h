// Running a band: blocks of rows over threads, and in each block every member in turn.
#pragma once

#include <span>
#include <vector>

#include "cpu/launch.h"
#include "plan/bands.h"

namespace ridgeline::cpu {

class BandLaunch {
 public:
  /// Takes each member's plan for a whole block.
  BandLaunch(plan::Band band, std::span<plan::LoopPlan> loops, std::span<const plan::Group> groups);

  /// Each array has the members' entries one after another. An address is that of a buffer, with no
  /// offset; those of operands in the scratch are ignored.
  void run(const std::uintptr_t* addresses, std::uint64_t* numbers) const;

 private:
  struct Member {
    Launch whole_block;
    std::optional<Launch> short_block;
    std::size_t number_count;
  };

  void run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                  std::uint64_t* numbers) const;

  plan::Band band_;
  std::vector<Member> members_;
};

}  // namespace ridgeline::cpu
