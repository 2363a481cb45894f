// All the plans of a prepared kernel, as records.
//
// A size varies in one of two ways. One that has a *range* gets plans for each of its values. One
// that is *open* counts independent rows, so a call runs them in pieces, each of which has a plan:
//
//   x[600, 4096]  =  a piece of 512 rows, then one of 64, then one of 24
//
//   Tables -- for the call's sizes and numbers --> Case -- for each piece --> Piece --> launches
#pragma once

#include "backend/cpu/run/records.h"
#include "embed/run/series.h"
#include "numbers/steps.h"
#include "ridgeline/embedded.h"

namespace ridgeline::embed {

inline constexpr std::size_t max_sizes = 8;

/// A constant times powers of a call's sizes.
struct Monomial {
  Word factor = 0;
  Word powers = 0;  ///< a byte for each size

  int power_of(std::size_t size) const { return static_cast<int>(powers >> 8 * size & 0xff); }
  Word at(const std::int64_t* sizes) const {
    Word value = factor;
    for (Word rest = powers; rest != 0; rest >>= 8, ++sizes) {
      for (Word i = 0; i < (rest & 0xff); ++i) value *= *sizes;
    }
    return value;
  }
  bool operator==(const Monomial&) const = default;
};

/// A Scalar, bit for bit, but with no padding.
struct Number {
  Word bits;
  Word kind;  ///< a Scalar::Kind

  constexpr Scalar value() const { return std::bit_cast<Scalar>(*this); }
};
static_assert(Number{std::bit_cast<Word>(1.5), Word{static_cast<int>(Scalar::Kind::floating)}}
                  .value()
                  .identical(1.5));

/// Where some operands start: memory that outlives the call, or the start of a count.
struct Source {
  enum Kind : Word { pointer, weight, count };
  static constexpr Word no_slot = -1;
  /// Its bytes all lie in teeth of `width`, at `first` and every `period` from there. Two such
  /// tensors may interleave. A period of 0 says nothing.
  struct Comb {
    Word period;
    Word first;
    Word width;
  };

  Kind kind;
  Word position;         ///< among the call's pointers, or among the weights
  Word slot;             ///< of a number that is added to it
  List<Monomial> steps;  ///< how far it moves for one index of each of its phase's `rows`
  // The bytes of memory that the first row touches.
  Word begin;
  Word end;
  Word alignment;
  Word is_written;
  Comb comb;
};

/// A part of a call whose statements have the same rows. Most calls have one.
struct Phase {
  /// The independent dimensions, outermost first. Pieces divide the last. There is at least one.
  List<Monomial> rows;
  Word source_count;   ///< its sources follow those of the phase before
  List<Word> pieces;   ///< their rows, from 1 up
  Word serial_pieces;  ///< how many of them, from the first, would not use a second thread
  Word first_series;   ///< of its first piece, among those of the case
};

/// What calls have in common if their sizes with a range agree, the same open ones are 0 and 1, and
/// their numbers pass the same guards.
struct Case {
  struct Binding {
    Word number;  ///< its position among the call's
    Word slot;
  };
  List<Number> slots;  ///< as they start
  List<Binding> bindings;
  List<numbers::Step> steps;
  List<Source> sources;
  List<Phase> phases;
  Word most_rows;  ///< the limit of the product of the open sizes
  List<List<Monomial>> output_shapes;
};

/// A launch, and what it takes.
struct Action {
  struct Operand {
    // In place of a source, the offset may count from the frame's intermediate values, or from 0.
    static constexpr Word in_frame = -1;
    static constexpr Word absolute = -2;
    Word source;  ///< among those of its phase
    Word offset;
  };
  struct Argument {
    enum Kind : Word { constant, number, check };
    Kind kind;
    Word value;  ///< the bits; the slot; or the status of a failed check
    Word dtype;  ///< to which a number is converted
  };
  List<Operand> operands;
  List<Argument> words;
  cpu::record::Launch launch;
};

struct Piece {
  List<Action> actions;
  /// Whether all is one row of a pointwise function, which could as well be given several.
  Word takes_strips;
};

// What a call, and each of its frames, keep in the workspace for each source.
inline constexpr Word placed_source_bytes = 24;
inline constexpr Word moving_source_bytes = 24;

/// The bytes of each part of a workspace, in whole cache lines. A *frame* is what running one piece
/// takes: the room for its record, the places of its sources, a launch's addresses and words, and
/// its intermediate values.
struct WorkspaceLayout {
  Word case_record = 0;
  Word slots = 0;
  Word sources = 0;
  Word piece_record = 0;
  Word moving = 0;
  Word addresses = 0;
  Word words = 0;
  Word intermediates = 0;
  // For each thread.
  Word scratch = 0;
  Word own_intermediates = 0;  ///< in its frame for serial pieces, where threads divide the rows

  Word frame(Word intermediate_bytes) const {
    return piece_record + moving + addresses + words + intermediate_bytes;
  }
  /// One line is for alignment.
  Word shared_bytes() const {
    return cpu::cache_line_bytes + case_record + slots + sources + frame(intermediates);
  }
  /// One line says whether the thread's part is taken.
  Word thread_bytes() const { return cpu::cache_line_bytes + scratch + frame(own_intermediates); }
  Word bytes(Word threads) const { return shared_bytes() + threads * thread_bytes(); }
};

struct Tables {
  struct Range {
    Word least;
    Word most;
    Word is_open;
  };
  List<Range> sizes;
  List<Word> number_kinds;
  Word variants;  ///< how many sets of guards on numbers there are
  /// For each way of the open sizes to be 0, 1 or more, and within that for each variant: the
  /// series of cases, and then one for each piece. A series' index counts the values of the other
  /// sizes.
  List<List<Series>> series;
  WorkspaceLayout workspace;
};

/// Where in the tables a call's sizes lead.
struct Key {
  Word open_class = 0;
  Word index = 0;

  void add(const Tables::Range& range, std::int64_t size) {
    if (range.is_open != 0) {
      open_class = 3 * open_class + std::min<Word>(size, 2);
    } else {
      index = index * (range.most - range.least + 1) + size - range.least;
    }
  }
};

}  // namespace ridgeline::embed
