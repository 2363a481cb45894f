#include "backend/cpu/launch_writer.h"

#include "backend/cpu/run/prefetch_queue.h"
#include "core/fail.h"

namespace ridgeline::cpu {
namespace {

template <class T>
using Few = boost::container::small_vector<T, 16>;
using record::Word;

/// In the largest tile.
std::int64_t most_trips(const Walk::Loop& loop, std::span<const Axis> axes) {
  if (!loop.axis) return 1;
  const Axis& axis = axes[*loop.axis];
  return loop.scale * std::max(std::min(axis.tile, axis.size), axis.extent(axis.count - 1));
}

/// How often a tile, at most, runs the walk's last two loops.
std::int64_t most_calls(const Walk& walk, std::span<const Axis> axes) {
  std::int64_t calls = 1;
  for (const Walk::Loop& loop : std::span(walk.loops).first(walk.loops.size() - 2))
    calls *= most_trips(loop, axes);
  return calls;
}

std::int64_t queue_bytes(const LoopPlan& plan) {
  std::int64_t lines = 0;
  for (const Prefetch& it : plan.prefetches) {
    const std::int64_t row_bytes =
        (most_trips(it.loops.back(), plan.axes) - 1) * std::abs(it.strides[0].back()) +
        plan.operands[it.places[0].operand].unit();
    lines += most_calls(it, plan.axes) * most_trips(it.loops.end()[-2], plan.axes) *
             PrefetchQueue::most_lines(it.ends_only ? 0 : row_bytes);
  }
  return core::round_up(PrefetchQueue::bytes_for(lines), cache_line_bytes);
}

}  // namespace

record::Walk LaunchWriter::write(const Walk& walk, Ints more_strides) {
  Few<record::Walk::Loop> loops;
  for (const auto& [axis, scale] : walk.loops)
    loops.push_back({axis ? *axis : record::Walk::Loop::no_axis, scale});
  Few<record::Walk::Place> places;
  for (const auto& [operand, offset] : walk.places)
    places.push_back({static_cast<Word>(operand), offset});
  Few<Word> outer;
  for (std::size_t level = 0; level + 2 < loops.size(); ++level) {
    for (const Dims& strides : walk.strides) outer.push_back(strides[level]);
  }
  Few<Word> inner;
  for (const Dims& strides : walk.strides)
    inner.insert(inner.end(), strides.end() - 2, strides.end());
  inner.insert(inner.end(), more_strides.begin(), more_strides.end());
  return {out_.add(loops), out_.add(places), out_.add(outer), out_.add(inner)};
}

record::Launch LaunchWriter::write(const LoopPlan& plan) {
  Few<record::Nest> nests;
  bool takes_cursor = false;
  for (const Nest& nest : plan.nests) {
    ensure(nest.places.size() <= plan.operands.size() + 1, "a nest to reach each operand once");
    nests.push_back({write(nest, nest.indexed), index_of_(nest.code), Word{nest.reusable}});
    takes_cursor |= nest.code.takes_cursor();
  }
  Few<record::Prefetch> prefetches;
  for (const Prefetch& it : plan.prefetches)
    prefetches.push_back(
        {write(it), plan.operands[it.places[0].operand].unit(), Word{it.ends_only}});
  Few<Word> tile_strides;
  for (const std::int64_t d : plan.visit_order) {
    for (const ir::Access& operand : plan.operands)
      tile_strides.push_back(plan.axes[d].tile * operand.strides[d] * operand.unit());
  }
  const Nest& first = plan.nests.front();
  const bool is_one_call = plan.tile_count == 1 && nests.size() == 1 && !takes_cursor &&
                           most_calls(first, plan.axes) == 1;
  const record::Loops loops{.nests = out_.add(nests),
                            .prefetches = out_.add(prefetches),
                            .axes = out_.add(plan.axes),
                            .visit_order = out_.add(plan.visit_order),
                            .tile_strides = out_.add(tile_strides),
                            .operand_count = std::ssize(plan.operands),
                            .staging_bytes = plan.staging_bytes,
                            .takes_cursor = Word{takes_cursor},
                            .rows = is_one_call ? most_trips(first.loops.end()[-2], plan.axes) : 0,
                            .columns = is_one_call ? most_trips(first.loops.back(), plan.axes) : 0};
  record::Launch launch{
      .loops = out_.add_one(loops),
      .band = {},
      .shortcut = {},
      .tile_count = plan.tile_count,
      .tiles_per_task = plan.tiles_per_task,
      .scratch_bytes = plan.staging_bytes + (takes_cursor ? queue_bytes(plan) : 0),
      .streams = Word{plan.streams()}};
  if (plan.shortcut) {
    const record::Launch shortcut = write(*plan.shortcut);
    launch.shortcut = out_.add_one(shortcut);
    launch.scratch_bytes = std::max(launch.scratch_bytes, shortcut.scratch_bytes);
    launch.streams |= shortcut.streams;
  }
  return launch;
}

record::Launch LaunchWriter::write(const Band& band) {
  Few<record::Band::Member> members;
  Word most_operands = 0;
  Word member_bytes = 0;
  Word streams = 0;
  for (const Band::Member& member : band.members) {
    const auto write_tile = [&](const LoopPlan& plan) -> record::Band::Tile {
      const record::Launch launch = write(plan);
      member_bytes = std::max(member_bytes, launch.scratch_bytes);
      streams |= launch.streams;
      Few<Word> offsets;
      for (std::size_t k = 0; k < plan.operands.size(); ++k)
        offsets.push_back(plan.operands[k].offset + member.operands[k].scratch_offset.value_or(0));
      return {out_.add_one(launch), out_.add(offsets)};
    };
    Few<record::Band::Tile> tiles{write_tile(member.whole)};
    if (member.last) tiles.push_back(write_tile(*member.last));
    Few<Word> strides;
    Few<Word> in_scratch;
    for (const Band::Operand& operand : member.operands) {
      strides.insert(strides.end(), operand.strides.begin(), operand.strides.end());
      in_scratch.push_back(Word{operand.scratch_offset.has_value()});
    }
    members.push_back({out_.add(tiles), out_.add(strides), out_.add(in_scratch),
                       static_cast<Word>(member.word_count)});
    most_operands = std::max<Word>(most_operands, std::ssize(member.operands));
  }
  return {.loops = {},
          .band = out_.add_one(record::Band{out_.add(members), out_.add(band.outer_sizes),
                                            band.rows, band.scratch_bytes, most_operands}),
          .shortcut = {},
          .tile_count = band.tile_count(),
          .tiles_per_task = band.tiles_per_task,
          .scratch_bytes = band.scratch_bytes + member_bytes,
          .streams = streams};
}

ir::Accesses LaunchWriter::operands_of(const Band& band) {
  ir::Accesses operands;
  for (const Band::Member& member : band.members) {
    for (std::size_t k = 0; k < member.operands.size(); ++k) {
      if (!member.operands[k].scratch_offset) operands.push_back({member.whole.operands[k].source});
    }
  }
  return operands;
}

}  // namespace ridgeline::cpu
