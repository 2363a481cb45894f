#include "backend/cuda/simulator/grid.h"

#include <algorithm>
#include <vector>

namespace ridgeline::simulator {
namespace {

constexpr unsigned warp_size = 32;

/// Runs a warp to its end or to a barrier.
Pause::Kind advance_warp(Program& program, unsigned first) {
  std::array<std::uint32_t, warp_size> shuffled{};
  std::array<Pause, warp_size> pauses;
  while (true) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      pauses[lane] = program.resume(first + lane, shuffled[lane]);
    }
    const Pause::Kind kind = pauses[0].kind;
    if (std::ranges::count(pauses, kind, &Pause::kind) != warp_size) {
      throw Misuse("only part of a warp came to a barrier or a shuffle");
    }
    if (kind != Pause::Kind::shuffle_down) return kind;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const unsigned source = lane + pauses[lane].distance;
      shuffled[lane] = pauses[source < warp_size ? source : lane].value;
    }
  }
}

}  // namespace

void run(Program& program, const Grid& grid) {
  // Backwards, since a kernel that relied on an order would most likely rely on the other.
  for (unsigned block = grid.blocks; block-- > 0;) {
    program.start_block(grid, block);
    for (bool ended = false; !ended; program.pass_barrier()) {
      std::vector<Pause::Kind> kinds;
      for (unsigned warp = grid.threads / warp_size; warp-- > 0;) {
        kinds.push_back(advance_warp(program, warp * warp_size));
      }
      if (std::ranges::count(kinds, kinds[0]) != std::ssize(kinds)) {
        throw Misuse("only part of a block came to a barrier");
      }
      ended = kinds[0] == Pause::Kind::ended;
    }
  }
}

}  // namespace ridgeline::simulator
