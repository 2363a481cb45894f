// A series: one record for each of many indices, stored by how its words change with the index.
//
// The plans for neighbouring sizes are mostly the same words, and most of the others grow by a
// fixed amount from one size to the next. So thousands of plans take little more room than one.
#pragma once

#include "core/record.h"
#include "ridgeline/shape.h"

namespace ridgeline::embed {

using core::List;
using Word = std::int64_t;

/// From `start` until the next segment, a word is `value + slope * (index - start)`.
struct Segment {
  Word start;
  Word value;
  Word slope;

  Word at(Word index) const {
    return static_cast<Word>(value + static_cast<std::uint64_t>(slope) * (index - start));
  }
  auto operator<=>(const Segment&) const = default;
};
using Column = List<Segment>;

struct Series {
  /// The records that have one length.
  struct Form {
    /// Words that change together.
    struct Varying {
      Column column;
      List<Word> positions;
    };
    List<Word> words;
    List<Varying> varying;
  };
  static constexpr Word no_form = -1;

  List<Word> only;  ///< if all indices have this one record
  Column form;      ///< of the record at each index
  List<Form> forms;
};

inline Word value_at(core::Record tables, Column column, Word index) {
  std::span segments = tables[column];
  while (segments.size() > 1) {
    const std::size_t half = segments.size() / 2;
    segments = segments[half].start <= index ? segments.subspan(half) : segments.first(half);
  }
  return segments.front().at(index);
}

[[gnu::noinline]] inline core::Record put_together(core::Record tables, const Series& series,
                                                   Word index, Word* room) {
  const Word position = value_at(tables, series.form, index);
  if (position == Series::no_form) return {};
  const Series::Form& form = tables[series.forms][position];
  const std::span words = tables[form.words];
  std::memcpy(room, words.data(), words.size_bytes());
  for (const auto& [column, positions] : tables[form.varying]) {
    const Word value = value_at(tables, column, index);
    for (const Word at : tables[positions]) std::memcpy(room + at, &value, sizeof value);
  }
  return {room};
}

/// The record at `index`, whose words are null if there is none. It may be in `room`.
inline core::Record look_up(core::Record tables, const Series& series, Word index, Word* room) {
  return series.only.empty() ? put_together(tables, series, index, room)
                             : core::Record{tables[series.only].data()};
}

}  // namespace ridgeline::embed
