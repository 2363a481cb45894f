// Writing a series, one record at a time, with no more memory than its stored form takes.
#pragma once

#include <map>

#include "embed/run/series.h"

namespace ridgeline::embed {

/// Adds lists to a record, and an equal one only once.
class SharingWriter {
 public:
  explicit SharingWriter(core::RecordWriter& out) : out_(out) {}

  template <class T>
  List<T> add(const std::vector<T>& items) {
    std::vector<Word> words(items.size() * core::words_in<T>);
    if (!items.empty()) std::memcpy(words.data(), items.data(), words.size() * sizeof(Word));
    const auto [it, is_new] = known_.try_emplace({sizeof(T), std::move(words)});
    if (is_new) it->second = out_.add(items).packed;
    return {it->second};
  }

 private:
  core::RecordWriter& out_;
  std::map<std::pair<std::size_t, std::vector<Word>>, Word> known_;
};

class SeriesWriter {
 public:
  /// Indices must increase. At one that is skipped, no lookup may be made.
  void add(Word index, std::span<const Word> record);
  void add_none(Word index) { form_.add(index, Series::no_form); }

  Series write(SharingWriter& out) const;

 private:
  class ColumnWriter {
   public:
    void add(Word index, Word value);
    const std::vector<Segment>& segments() const { return segments_; }
    bool is_constant() const { return segments_.size() == 1 && segments_[0].slope == 0; }

   private:
    std::vector<Segment> segments_;
    bool has_slope_ = false;  ///< whether the last segment has a second value
  };

  ColumnWriter form_;
  std::vector<std::vector<ColumnWriter>> forms_;  ///< each has a column for each word
};

}  // namespace ridgeline::embed
