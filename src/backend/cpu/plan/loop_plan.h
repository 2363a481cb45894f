// How one statement's domain is walked on a processor with vectors and caches.
//
// The domain is cut into tiles, which threads share out. Each tile runs one or more loop nests.
// Where layouts agree there is one, straight over the operands. An operand that disagrees is first
// copied, a tile at a time, to a staging buffer in the first-level cache, in the output's layout.
#pragma once

#include <algorithm>
#include <memory>

#include "backend/cpu/plan/code_spec.h"
#include "backend/hardware.h"
#include "ir/program.h"

namespace ridgeline::cpu {

using backend::Hardware;

/// The side of the smallest square that is faster to transpose than to gather.
constexpr std::int64_t least_square(DType dtype) {
  return itemsize(dtype) == 1 ? 8 : std::min<std::int64_t>(4, shuffle_bytes / itemsize(dtype));
}

/// One dimension of the domain, cut into `count` tiles. The last takes what the others leave.
struct Axis {
  std::int64_t size;
  std::int64_t tile;
  std::int64_t count;

  std::int64_t extent(std::int64_t index) const {
    return index + 1 == count ? size - index * tile : tile;
  }
};

/// Loops over one tile of some operands. The last two are its rows and its columns.
struct Walk {
  /// Its trip count is `scale` times the tile's extent along `axis`, or 1 if it has no axis.
  struct Loop {
    std::optional<std::int32_t> axis{};
    std::int64_t scale = 1;
  };
  /// Where one of those starts: `offset` bytes into one of the plan's operands. The staging buffer
  /// counts as the operand after the last.
  struct Place {
    std::size_t operand;
    std::int64_t offset = 0;
  };

  std::vector<Loop> loops{};  ///< outermost first
  std::vector<Place> places{};
  std::vector<Dims> strides{};  ///< for each place, one for each loop, in the units of its offset
};

/// A walk whose rows and columns a compiled function runs.
struct Nest : Walk {
  CodeSpec code;
  Dims indexed{};  ///< for each place, the size and the stride in bytes of an indexed dimension
  /// It stages an input, so a tile with the same source as the one before may skip it.
  bool reusable = false;
};

/// A walk over one operand, whose next tile is prefetched while the nests run on this one.
struct Prefetch : Walk {
  /// The operand is drained, which needs only the lines that a row's ends share with other rows.
  bool ends_only = false;
};

struct LoopPlan {
  enum class Kind : std::uint8_t { flat, transposed, widened, reduced, scanned, scattered };

  Kind kind = Kind::flat;
  std::vector<Axis> axes{};
  ir::Accesses operands{};  ///< the statement's, with a stride for each axis
  Dims visit_order{};       ///< the axes that have several tiles, fastest first
  std::vector<Nest> nests{};
  /// If the output starts on a cache line, this runs in place of the whole plan.
  std::shared_ptr<const LoopPlan> shortcut{};
  std::vector<Prefetch> prefetches{};
  std::int64_t staging_bytes = 0;
  std::int64_t tile_count = 1;
  std::int64_t tiles_per_task = 1;  ///< fewer would not pay for another thread

  /// Whether any store is non-temporal, so that a fence must follow.
  bool streams() const {
    return std::ranges::any_of(nests, [](const Nest& it) { return it.code.streaming; });
  }
  std::span<const ir::Access> all_operands() const { return {operands.data(), operands.size()}; }
};

/// Work is counted in bytes moved. A thread pays for itself after a few microseconds, in which it
/// moves a good part of its second-level cache.
constexpr std::int64_t work_per_task(const Hardware& hardware) { return hardware.l2_bytes / 4; }

/// Whether outputs will have left the cache before they are read, and so should be streamed past
/// it. Streaming also keeps the inputs cached, so it pays from a little over half of the cache on.
/// Written bytes count half in that sum, since streaming them has a price too.
constexpr bool outgrows_cache(std::int64_t footprint_bytes, std::int64_t written_bytes,
                              const Hardware& hardware) {
  return footprint_bytes - written_bytes / 2 > hardware.last_level_bytes / 16 * 9;
}

/// The work for each element of the statement's domain.
std::int64_t work_per_element(const ir::Statement& statement, const Hardware& hardware);

/// In a band, `streams` says whether the stores should be non-temporal. Otherwise the sizes do.
LoopPlan plan_loops(const ir::Statement& statement, const Hardware& hardware,
                    std::optional<bool> streams = {});

/// `plan_loops` for a statement that scatters. Tiles divide its parallel dimensions alone.
LoopPlan plan_scatter(const ir::Statement& statement, const Hardware& hardware);

/// Into how many ranges a scatter's target should be cut, to give every thread work.
std::int64_t scatter_parts(const ir::Statement& statement, const Hardware& hardware);

/// `plan_loops` for a statement that reduces or scans. Tiles divide the results and never the
/// values of one, so threads cannot change the bits.
LoopPlan plan_reduction(const ir::Statement& statement, const Hardware& hardware);

}  // namespace ridgeline::cpu
