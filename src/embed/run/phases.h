// Running a call that has passed its checks: its phases, their rows, and the pieces of those.
#pragma once

#include <alloca.h>

#include <utility>

#include "backend/cpu/run/tiles.h"
#include "core/convert.h"
#include "embed/run/threads.h"

namespace ridgeline::embed {

/// A source as one call has it.
struct Placed {
  std::uintptr_t start;
  std::uintptr_t begin;  ///< of all the memory that the call touches
  std::uintptr_t end;
};
static_assert(sizeof(Placed) == placed_source_bytes);

struct CheckedCall {
  core::Record tables;
  const cpu::Function* functions;
  core::Record its_case;
  std::span<const Series> series;  ///< the case's
  Word index;                      ///< in each of those
  const std::int64_t* sizes;
  const Scalar* slots;
  const Placed* placed;
};

/// The next `bytes` of the workspace.
template <class T>
T* take(std::uintptr_t& next, Word bytes) {
  return std::bit_cast<T*>(std::exchange(next, next + bytes));
}

/// Runs some of a phase's rows, one piece at a time, in one frame.
///
/// The dimensions outside the last are gone through in *strips* of neighbouring indices. Each piece
/// runs for a whole strip before the next piece does, so that short rows share the cost of finding
/// it.
class RowRunner {
 public:
  /// `sources` is the position of the phase's first.
  RowRunner(const CheckedCall& call, const Phase& phase, Word sources, std::uintptr_t frame,
            const Team& team)
      : call_(call),
        phase_(phase),
        first_source_(sources),
        team_(team),
        record_(take<Word>(frame, layout().piece_record)),
        moving_(take<Moving>(frame, layout().moving)),
        addresses_(take<std::uintptr_t>(frame, layout().addresses)),
        words_(take<std::uint64_t>(frame, layout().words)),
        intermediates_(frame) {}

  /// Runs the outer indices [begin, end), with these pieces alone.
  ridgeline_status run(Word begin, Word end, std::span<const Word> pieces, Word most_in_strip) {
    const std::span rows = call_.its_case[phase_.rows];
    const Word length = rows.back().at(call_.sizes);
    const Word across = rows.size() > 1 ? rows.end()[-2].at(call_.sizes) : 1;
    std::size_t largest = 0;
    while (largest + 1 < pieces.size() && pieces[largest + 1] <= length) ++largest;
    for (Word outer = begin, strip = 0; outer < end; outer += strip) {
      strip =
          end - begin == 1 ? 1 : std::min({most_in_strip, end - outer, across - outer % across});
      start_strip(outer);
      std::size_t k = largest;
      for (Word done = 0; done < length; done += pieces[k]) {
        while (pieces[k] > length - done) --k;
        const Series& series = call_.series[phase_.first_series + k];
        const ridgeline_status status =
            run_piece(look_up(call_.tables, series, call_.index, record_), done, strip);
        if (status != RIDGELINE_OK) return status;
      }
    }
    return RIDGELINE_OK;
  }

 private:
  /// Where a source is at the start of a strip, and its steps across and along the rows.
  struct Moving {
    std::uintptr_t start;
    Word across;
    Word along;
  };
  static_assert(sizeof(Moving) == moving_source_bytes);

  const WorkspaceLayout& layout() const { return call_.tables.root<Tables>().workspace; }

  void start_strip(Word outer) {
    const core::Record record = call_.its_case;
    const std::span sources = record[record.root<Case>().sources].subspan(first_source_);
    const std::size_t last = phase_.rows.size() - 1;
    for (Word i = 0; i < phase_.source_count; ++i) {
      const std::span steps = record[sources[i].steps];
      moving_[i] = {call_.placed[first_source_ + i].start,
                    last > 0 ? steps[last - 1].at(call_.sizes) : 0, steps[last].factor};
    }
    for (std::size_t r = last; outer > 0;) {
      const Word size = record[phase_.rows][--r].at(call_.sizes);
      for (Word i = 0; i < phase_.source_count; ++i)
        moving_[i].start += outer % size * record[sources[i].steps][r].at(call_.sizes);
      outer /= size;
    }
  }

  ridgeline_status run_piece(core::Record piece, Word row, Word strip) {
    const auto& [actions, takes_strips] = piece.root<Piece>();
    const bool is_one_call = strip > 1 && takes_strips != 0;
    for (Word i = 0; i < (is_one_call ? 1 : strip); ++i) {
      for (const Action& action : piece[actions]) {
        prepare(piece, action, row, i);
        is_one_call ? launch_strip(piece, action, strip) : launch(piece, action);
        const std::span words = piece[action.words];
        for (std::size_t w = 0; w < words.size(); ++w) {
          if (words[w].kind == Action::Argument::check && words_[w] != 0)
            return static_cast<ridgeline_status>(words[w].value);
        }
      }
    }
    return RIDGELINE_OK;
  }

  /// Fills in the action's addresses and words, for one index of the strip.
  void prepare(core::Record piece, const Action& action, Word row, Word in_strip) {
    std::uintptr_t* address = addresses_;
    for (const auto [source, offset] : piece[action.operands]) {
      std::uintptr_t start = source == Action::Operand::in_frame ? intermediates_ : 0;
      if (source >= 0)
        start =
            moving_[source].start + in_strip * moving_[source].across + row * moving_[source].along;
      *address++ = start + offset;
    }
    using enum Action::Argument::Kind;
    std::uint64_t* word = words_;
    for (const auto [kind, value, dtype] : piece[action.words]) {
      *word++ = kind == number ? core::to_bits(static_cast<DType>(dtype), call_.slots[value])
                               : (kind == constant ? value : 0);
    }
  }

  void launch(core::Record piece, const Action& action) const {
    const cpu::Operands operands{addresses_, words_};
    const cpu::record::Launch& chosen = cpu::choose(piece, action.launch, operands);
    const cpu::Launches launches{piece, call_.functions};
    team_.share(chosen.tile_count, chosen.tiles_per_task, chosen.scratch_bytes > 0,
                [launches, &chosen, operands](Word begin, Word end, std::uintptr_t scratch) {
                  cpu::run_tiles(launches, chosen, operands, scratch, begin, end);
                });
  }

  /// The strip becomes the rows of the piece's only function, in place of its one row.
  [[gnu::noinline]] void launch_strip(core::Record piece, const Action& action, Word strip) const {
    const cpu::record::Loops& loops = piece[action.launch.loops].front();
    const cpu::record::Nest& nest = piece[loops.nests].front();
    const std::span planned = piece[nest.walk.inner_strides];
    auto* const strides = static_cast<Word*>(alloca(planned.size_bytes()));
    std::ranges::copy(planned, strides);
    for (std::size_t k = 0; k < action.operands.size(); ++k) {
      const Word source = piece[action.operands][k].source;
      strides[2 * k] = source >= 0 ? moving_[source].across : 0;
    }
    call_.functions[nest.function](addresses_, strides, words_, strip, loops.columns);
  }

  const CheckedCall& call_;
  const Phase& phase_;
  Word first_source_;
  const Team& team_;
  Word* record_;
  Moving* moving_;
  std::uintptr_t* addresses_;
  std::uint64_t* words_;
  std::uintptr_t intermediates_;
};

/// Threads share the tiles of each launch. But where the last of the rows' dimensions is too short
/// for that, they share the others, and each has a frame of its own.
inline ridgeline_status run_phases(const CheckedCall& call, std::uintptr_t frame,
                                   const Team& team) {
  const core::Record record = call.its_case;
  const Word scratch_bytes = call.tables.root<Tables>().workspace.scratch;
  std::atomic<ridgeline_status> status = RIDGELINE_OK;
  Word sources = 0;
  for (const Phase& phase : record[record.root<Case>().phases]) {
    const std::span rows = record[phase.rows];
    const std::span pieces = record[phase.pieces];
    const std::span serial = pieces.first(phase.serial_pieces);
    const Word length = rows.back().at(call.sizes);
    Word outer = 1;
    for (const Monomial& it : rows.first(rows.size() - 1)) outer *= it.at(call.sizes);
    if (outer > 1 && !serial.empty() &&
        length <= serial.back() * (outer >= team.count() ? team.count() : 1)) {
      const Word task = std::max<Word>(1, serial.back() / length);
      // A strip is a part of a task, so that it is still cached for its later pieces.
      constexpr Word strips_per_task = 8;
      team.share(outer, task, /*uses_memory=*/true,
                 [&](Word begin, Word end, std::uintptr_t memory) {
                   const Team alone = Team::alone_in(memory);
                   const ridgeline_status outcome =
                       RowRunner(call, phase, sources, memory + scratch_bytes, alone)
                           .run(begin, end, serial, task / strips_per_task + 1);
                   if (outcome != RIDGELINE_OK) status = outcome;
                 });
      if (status != RIDGELINE_OK) return status;
    } else if (const ridgeline_status outcome =
                   RowRunner(call, phase, sources, frame, team).run(0, outer, pieces, 1);
               outcome != RIDGELINE_OK) {
      return outcome;
    }
    sources += phase.source_count;
  }
  return RIDGELINE_OK;
}

}  // namespace ridgeline::embed
