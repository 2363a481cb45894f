// How a fusion group's domain is walked on a processor with vectors and caches.
//
// The domain is cut into blocks, which threads share out. A block runs one or more passes. Where
// layouts agree there is one, straight over the operands. An operand that disagrees is first moved,
// a block at a time, to a stage in the first-level cache that is laid out like the output.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/hardware.h"
#include "passes/group.h"

namespace ridgeline::cpu {

using backend::Hardware;
using backend::Stepping;
using passes::Group;

inline constexpr int cache_line_bytes = 64;
/// Shuffles are cheap within this many bytes of a vector, on every processor.
inline constexpr int shuffle_bytes = 16;

/// The side of the smallest square that is faster to transpose than to gather.
constexpr std::int64_t least_square(DType dtype) {
  return itemsize(dtype) == 1 ? 8 : std::min<std::int64_t>(4, shuffle_bytes / itemsize(dtype));
}

/// All that a piece of generated code depends on. It runs over rows and columns, whose counts and
/// strides it is given.
struct CodeSpec {
  enum class Nest : std::uint8_t {
    rows,        ///< the body, with vectors along the columns
    reduce,      ///< the same, where the first store is a reduction
    transpose,   ///< a copy from operand 1, dense along the rows, to 0, dense along the columns
    interleave,  ///< the same for `columns` columns, where operand 0's rows follow without a gap
    pack,        ///< the same, from elements that lie `row_step` and `column_step` apart
  };
  struct Operand {
    DType dtype;
    Stepping stepping;
    auto operator<=>(const Operand&) const = default;
  };

  Nest nest = Nest::rows;
  int lanes = 1;    ///< elements in a vector
  int unroll = 1;   ///< vectors in one turn of the main loop
  int columns = 0;  ///< for `interleave` and `pack`; for `transpose`, the side of a square
  int row_step = 0;
  int column_step = 0;
  int lookahead = 0;       ///< dense inputs are prefetched this many bytes ahead, unless it is 0;
                           ///< `transpose` then prefetches its next columns
  bool streaming = false;  ///< stores bypass the caches
  bool in_place = false;   ///< an element must not be computed twice
  std::vector<Operand> operands{};
  ir::Body body{};
  ir::Reduction reduction{};

  auto operator<=>(const CodeSpec&) const = default;
};

/// One dimension of the domain. Its last block takes what the others leave.
struct Axis {
  std::int64_t size;
  std::int64_t block;
  std::int64_t count;

  std::int64_t extent(std::int64_t index) const {
    return index + 1 == count ? size - index * block : block;
  }
};

struct Pass {
  /// Turns `scale` times the block's extent along `axis`, or once if there is no axis.
  struct Loop {
    std::int32_t axis = -1;
    std::int64_t scale = 1;
  };
  /// One of the code's operands: one of the plan's, or else a place in the stage.
  struct Slot {
    std::int32_t operand = -1;
    std::int64_t stage_offset = 0;
    core::Dims strides{};  ///< in the operand's offset units, one for each loop
  };

  CodeSpec code;
  std::vector<Loop> loops;  ///< outermost first; the code runs the last two, rows and columns
  std::vector<Slot> slots;
  /// Fills a stage from slot 1, so a block with the same source as the one before may skip it.
  bool reusable = false;
};

struct LoopPlan {
  enum class Kind : std::uint8_t { flat, tiled, widened, reduced };

  Kind kind = Kind::flat;
  std::vector<Axis> axes{};
  std::vector<ir::Access> operands{};  ///< the group's, with a stride for each axis
  core::Dims visit_order{};            ///< the axes that have several blocks, fastest first
  std::vector<Pass> passes{};
  std::int64_t stage_bytes = 0;
  std::int64_t block_count = 1;
  std::int64_t blocks_per_task = 1;  ///< fewer would not pay for another thread
  bool streaming = false;
};

/// Work is counted in bytes moved. A thread pays for itself after a few microseconds, in which it
/// moves a good part of its second-level cache.
constexpr std::int64_t work_per_task(const Hardware& hardware) { return hardware.l2_bytes / 4; }

/// Outputs that will have left the cache before they are read may as well never enter it. Written
/// bytes count half: streaming them has a price too, and pays sooner if it keeps the inputs cached.
constexpr bool outgrows_cache(std::int64_t footprint_bytes, std::int64_t written_bytes,
                              const Hardware& hardware) {
  return footprint_bytes >= hardware.last_level_bytes ||
         footprint_bytes - written_bytes / 2 > hardware.last_level_bytes / 16 * 9;
}

/// The work for each element of the group's domain.
std::int64_t work_per_element(const Group& group, const Hardware& hardware);

/// For a group that is one part of a larger pass, `streams` says whether its stores should.
LoopPlan plan_loops(const Group& group, const Hardware& hardware, std::optional<bool> streams = {});

}  // namespace ridgeline::cpu
