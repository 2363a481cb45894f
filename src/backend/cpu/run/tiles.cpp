#include "backend/cpu/run/tiles.h"

#include <alloca.h>

#include <utility>

#include "backend/cpu/run/prefetch_queue.h"

// An array on the stack, with an item for each operand or axis of a plan, of which there are few.
#define LOCAL_WORDS(count) (static_cast<std::uintptr_t*>(alloca(sizeof(std::uintptr_t) * (count))))

namespace ridgeline::cpu {
namespace {

/// Non-temporal stores are not ordered with the store that tells another thread that we are done.
void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

/// Where each operand of one tile starts, and how far the tile reaches along each axis.
class Tile {
 public:
  /// The words of `room` that it needs.
  static std::size_t words_for(const record::Loops& loops) {
    return 2 * (loops.operand_count + 1) + loops.axes.size() + 1;
  }

  Tile(core::Record record, const record::Loops& loops, std::uintptr_t staging,
       std::uintptr_t* room)
      : record_(record),
        loops_(loops),
        corner_(room),
        extents_(corner_ + loops.operand_count + 1),
        places_(extents_ + loops.axes.size()) {
    corner_[loops.operand_count] = staging;
    std::uintptr_t* extent = extents_;
    for (const Axis& axis : record[loops.axes]) *extent++ = axis.size;
  }

  /// Returns whether the extents stay as they were.
  bool move_to(const std::uintptr_t* addresses, std::int64_t position) {
    const std::int64_t count = loops_.operand_count;
    for (std::int64_t k = 0; k < count; ++k) corner_[k] = addresses[k];
    bool same_extents = true;
    const std::int64_t* stride = record_[loops_.tile_strides].data();
    for (const std::int64_t d : record_[loops_.visit_order]) {
      const Axis& axis = record_[loops_.axes][d];
      const std::int64_t index = position % axis.count;
      position /= axis.count;
      const auto extent = static_cast<std::uintptr_t>(axis.extent(index));
      same_extents &= std::exchange(extents_[d], extent) == extent;
      for (std::int64_t k = 0; k < count; ++k) corner_[k] += index * *stride++;
    }
    return same_extents;
  }

  std::uintptr_t start_of(const record::Walk& walk, std::size_t place) const {
    const auto [operand, offset] = record_[walk.places][place];
    return corner_[operand] + offset;
  }

  /// Runs all but the last two loops around `visit(addresses, rows, columns)`. `cursor` follows the
  /// places' addresses.
  template <class Visit>
  void walk(const record::Walk& walk, const Visit& visit, std::uintptr_t cursor = 0) const {
    for (std::size_t k = 0; k < walk.places.size(); ++k) places_[k] = start_of(walk, k);
    places_[walk.places.size()] = cursor;
    const std::int64_t rows = trips(walk, walk.loops.size() - 2);
    const std::int64_t columns = trips(walk, walk.loops.size() - 1);
    from_loop(walk, 0, [&] { visit(places_, rows, columns); });
  }

 private:
  std::int64_t trips(const record::Walk& walk, std::size_t level) const {
    const auto [axis, scale] = record_[walk.loops][level];
    return axis == record::Walk::Loop::no_axis ? 1
                                               : scale * static_cast<std::int64_t>(extents_[axis]);
  }

  /// Leaves the places as it found them.
  template <class Visit>
  void from_loop(const record::Walk& walk, std::size_t level, const Visit& visit) const {
    if (level + 2 == walk.loops.size()) return visit();
    const std::size_t places = walk.places.size();
    const std::int64_t* const strides = &record_[walk.outer_strides][level * places];
    const auto move = [&](std::int64_t distance) {
      for (std::size_t k = 0; k < places; ++k) places_[k] += distance * strides[k];
    };
    const std::int64_t count = trips(walk, level);
    for (std::int64_t i = 0; i < count; ++i, move(1)) from_loop(walk, level + 1, visit);
    move(-count);
  }

  core::Record record_;
  const record::Loops& loops_;
  std::uintptr_t* corner_;  ///< for each operand, and last for the staging buffer
  std::uintptr_t* extents_;
  std::uintptr_t* places_;  ///< where a walk has got to, and then the cursor
};

/// Lists the cache lines that the tile will need.
void queue_prefetches(core::Record record, const record::Loops& loops, const Tile& tile,
                      PrefetchQueue& queue) {
  for (const record::Prefetch& it : record[loops.prefetches]) {
    const std::span strides = record[it.walk.inner_strides];
    tile.walk(it.walk, [&](const std::uintptr_t* at, std::int64_t rows, std::int64_t columns) {
      const std::int64_t reach = (columns - 1) * strides[1];
      const PrefetchQueue::Rows all{at[0] + std::min<std::int64_t>(reach, 0), rows, strides[0],
                                    std::abs(reach) + it.item_bytes};
      it.ends_only != 0 ? queue.add_ends(all) : queue.add(all);
    });
  }
}

void walk_tiles(const Launches& launches, const record::Launch& launch, const Operands& operands,
                std::uintptr_t scratch, std::int64_t begin, std::int64_t end) {
  const core::Record record = launches.record;
  const record::Loops& loops = record[launch.loops].front();
  const std::span nests = record[loops.nests];
  const std::size_t words = Tile::words_for(loops);
  auto* const room = LOCAL_WORDS(2 * words + nests.size());
  Tile tile(record, loops, scratch, room);
  Tile next(record, loops, scratch, room + words);
  std::uintptr_t* const staged_from = room + 2 * words;  // The source that each nest last staged.
  for (std::size_t p = 0; p < nests.size(); ++p) staged_from[p] = 0;
  PrefetchQueue queue(std::bit_cast<std::uintptr_t*>(scratch + loops.staging_bytes));

  for (std::int64_t position = begin; position < end; ++position) {
    const bool same_extents = tile.move_to(operands.addresses, position) && position > begin;
    std::uintptr_t cursor = 0;
    if (loops.takes_cursor != 0) {
      next.move_to(operands.addresses, std::min(position + 1, launch.tile_count - 1));
      queue.clear();
      queue_prefetches(record, loops, next, queue);
      cursor = queue.start(next.start_of(nests[0].walk, 1) - tile.start_of(nests[0].walk, 1));
    }
    for (std::size_t p = 0; p < nests.size(); ++p) {
      const record::Nest& nest = nests[p];
      if (nest.reusable != 0) {
        const std::uintptr_t source = tile.start_of(nest.walk, 1);
        if (std::exchange(staged_from[p], source) == source && same_extents) continue;
      }
      const Function function = launches.functions[nest.function];
      const std::int64_t* const strides = record[nest.walk.inner_strides].data();
      const auto call = [&](const std::uintptr_t* at, std::int64_t rows, std::int64_t columns) {
        function(at, strides, operands.words, rows, columns);
      };
      tile.walk(nest.walk, call, cursor);
    }
    queue.finish();
  }
}

void run_loops(const Launches& launches, const record::Launch& launch, const Operands& operands,
               std::uintptr_t scratch, std::int64_t begin, std::int64_t end) {
  const record::Loops& loops = launches.record[launch.loops].front();
  if (loops.rows == 0) return walk_tiles(launches, launch, operands, scratch, begin, end);
  const record::Nest& nest = launches.record[loops.nests].front();
  launches.functions[nest.function](operands.addresses,
                                    launches.record[nest.walk.inner_strides].data(), operands.words,
                                    loops.rows, loops.columns);
}

/// In each tile of rows, every member takes its turn.
void run_band(const Launches& launches, const record::Band& band, const Operands& operands,
              std::uintptr_t scratch, std::int64_t begin, std::int64_t end) {
  const core::Record record = launches.record;
  const std::span outer_sizes = record[band.outer_sizes];
  const std::size_t rank = outer_sizes.size() + 1;
  auto* const corner = LOCAL_WORDS(rank);
  auto* const placed = LOCAL_WORDS(band.most_operands);

  for (std::int64_t tile = begin; tile < end; ++tile) {
    const std::int64_t along_rows = tile % band.rows.count;
    corner[rank - 1] = along_rows * band.rows.tile;
    std::int64_t rest = tile / band.rows.count;
    for (std::size_t d = rank - 1; d-- > 0; rest /= outer_sizes[d])
      corner[d] = rest % outer_sizes[d];
    const std::uintptr_t* address = operands.addresses;
    Operands own{placed, operands.words};
    for (const record::Band::Member& member : record[band.members]) {
      const std::span tiles = record[member.tiles];
      const auto& [launch, offsets] = along_rows + 1 == band.rows.count ? tiles.back() : tiles[0];
      const std::int64_t* stride = record[member.strides].data();
      for (std::size_t k = 0; k < offsets.size(); ++k, stride += rank) {
        const bool in_scratch = record[member.in_scratch][k] != 0;
        std::uintptr_t start = in_scratch ? scratch : *address++;
        for (std::size_t d = 0; d < rank && !in_scratch; ++d) start += corner[d] * stride[d];
        placed[k] = start + record[offsets][k];
      }
      const record::Launch& chosen = choose(record, record[launch].front(), own);
      run_loops(launches, chosen, own, scratch + band.temporary_bytes, 0, chosen.tile_count);
      own.words += member.word_count;
    }
  }
}

}  // namespace

void run_tiles(const Launches& launches, const record::Launch& launch, const Operands& operands,
               std::uintptr_t scratch, std::int64_t begin, std::int64_t end) {
  if (launch.band.empty()) {
    run_loops(launches, launch, operands, scratch, begin, end);
  } else {
    run_band(launches, launches.record[launch.band].front(), operands, scratch, begin, end);
  }
  if (launch.streams != 0) finish_streaming();
}

}  // namespace ridgeline::cpu
