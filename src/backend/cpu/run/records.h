// A launch as a record: all that running a loop plan or a band needs, apart from the code.
//
// The just-in-time compiler writes one for each plan. A prepared call has many, and an exported
// library holds them as data. All three run them with `run_tiles`.
#pragma once

#include "backend/cpu/plan/loop_plan.h"
#include "core/record.h"

namespace ridgeline::cpu::record {

using core::List;
using Word = std::int64_t;

/// As `cpu::Walk`.
struct Walk {
  struct Loop {
    static constexpr Word no_axis = -1;
    Word axis;
    Word scale;
  };
  struct Place {
    Word operand;
    Word offset;
  };
  List<Loop> loops;
  List<Place> places;
  List<Word> outer_strides;  ///< for each loop but the last two, each place's
  List<Word> inner_strides;  ///< as a compiled function takes them
};

struct Nest {
  Walk walk;
  Word function;  ///< its position in the table that goes with the record
  Word reusable;
};

struct Prefetch {
  Walk walk;
  Word item_bytes;
  Word ends_only;
};

/// As `LoopPlan`. Its scratch holds the staging buffer, and then the queue of lines to prefetch.
struct Loops {
  List<Nest> nests;
  List<Prefetch> prefetches;
  List<Axis> axes;
  List<Word> visit_order;
  /// For each axis of `visit_order`, how far each operand moves from one tile to the next.
  List<Word> tile_strides;
  Word operand_count;
  Word staging_bytes;
  Word takes_cursor;
  /// If all is one call of the only nest, its rows and columns. Otherwise they are 0.
  Word rows;
  Word columns;
};

struct Launch;

/// As `cpu::Band`. Its scratch holds its temporaries, and then the scratch of one member.
struct Band {
  /// One member's launch for one size of tile.
  struct Tile {
    List<Launch> launch;
    List<Word> offsets;  ///< of each operand
  };
  struct Member {
    List<Tile> tiles;  ///< a second one is for the last tile, which has fewer rows
    /// For each operand, its stride along each outer axis and then along the rows.
    List<Word> strides;
    List<Word> in_scratch;  ///< for each operand, whether the scratch stands in for its buffer
    Word word_count;
  };
  List<Member> members;
  List<Word> outer_sizes;
  Axis rows;
  Word temporary_bytes;
  Word most_operands;  ///< of any member
};

struct Launch {
  // It has one of these two.
  List<Loops> loops;
  List<Band> band;
  /// If the output starts on a cache line, this runs in place of the whole launch.
  List<Launch> shortcut;
  Word tile_count;
  Word tiles_per_task;
  Word scratch_bytes;  ///< for each thread, in whole cache lines; enough for the shortcut too
  Word streams;        ///< whether any store is non-temporal
};

}  // namespace ridgeline::cpu::record
