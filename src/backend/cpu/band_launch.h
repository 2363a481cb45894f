// Running a band: tiles of rows over threads, and in each tile every member in turn.
#pragma once

#include <span>
#include <vector>

#include "backend/cpu/launch.h"
#include "backend/cpu/plan/bands.h"

namespace ridgeline::cpu {

class BandLaunch final : public backend::Launch {
 public:
  BandLaunch(const Band& band, core::ArenaAllocator allocator);

  /// What `run` takes: the buffers of the members' operands, but for those in the scratch.
  static ir::Accesses operands_of(const Band& band);
  void run(const backend::LaunchArguments& arguments) override;

 private:
  /// One member's plan for one size of tile.
  struct Tile {
    Tile(const LoopPlan& plan, core::ArenaAllocator allocator);

    LoopLaunch launch;
    std::pmr::vector<std::int64_t> offsets;  ///< of each operand
  };
  struct Member {
    Tile whole;
    std::optional<Tile> last;  ///< if the last tile has fewer rows
    std::size_t word_count;
    std::pmr::vector<Band::Operand> operands;
  };

  void run_tiles(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                 std::uint64_t* words) const;

  std::pmr::vector<Member> members_;
  std::pmr::vector<std::int64_t> outer_sizes_;
  Axis rows_;
  std::int64_t scratch_bytes_;
  std::int64_t tile_count_;
  std::int64_t tiles_per_task_;
  double instructions_per_tile_ = 0;
};

}  // namespace ridgeline::cpu
