// Cutting a domain into tiles.
#pragma once

#include <span>

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// A row this long loses little to the partial cache lines at its ends.
inline constexpr std::int64_t long_row_bytes = 2048;

/// Whether streaming such a row would write little besides the partial lines at its ends.
constexpr bool is_ragged(std::int64_t row_bytes) {
  return row_bytes < long_row_bytes && row_bytes % cache_line_bytes != 0;
}

/// The body's vectors run along the output, so a short run costs it more than it costs an input.
inline constexpr std::int64_t output_run_weight = 4;

/// An operand whose runs of neighbouring elements a tile should keep long.
struct RunWish {
  const ir::Access* access;
  std::int64_t weight;  ///< its runs may be this many times as long as those of weight 1
};

/// Grows a tile from `start`, each time doubling the axis that lengthens the shortest run of any
/// wish. It stops at `preferred` elements if every run fills a cache line by then, and at `most` in
/// any case.
std::vector<Axis> cut_tiles(Ints sizes, Dims start, std::span<const RunWish> wishes,
                            std::int64_t preferred, std::int64_t most);

/// The neighbouring bytes of an operand that a tile covers without a gap.
std::int64_t run_bytes(std::span<const Axis> axes, const ir::Access& access);

/// How many of these rows start in the same set of a cache whose sets repeat with each page.
std::int64_t rows_in_one_set(std::int64_t rows, std::int64_t stride_bytes);

/// About `count` tiles of one size, which start on round positions.
Axis cut_evenly(std::int64_t size, std::int64_t count);

/// The axes that have several tiles, fastest first. An axis along which a large operand is
/// broadcast comes early, so that each of that operand's tiles is read from memory only once.
Dims order_tiles(std::span<const Axis> axes, const ir::Accesses& operands,
                 std::int64_t cache_bytes);

Dims sizes_of(std::span<const Axis> axes);
std::int64_t element_count(std::span<const Axis> axes);
std::int64_t tile_count(std::span<const Axis> axes);

/// The bytes of the distinct elements that an access reaches.
std::int64_t distinct_bytes(std::span<const Axis> axes, const ir::Access& access);
/// Their sum for several.
std::int64_t distinct_bytes(std::span<const Axis> axes, std::span<const ir::Access> accesses);

}  // namespace ridgeline::cpu
