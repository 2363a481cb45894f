#include "embed/series_writer.h"

#include <algorithm>

namespace ridgeline::embed {

void SeriesWriter::ColumnWriter::add(Word index, Word value) {
  if (!segments_.empty()) {
    Segment line = segments_.back();
    if (!has_slope_) {
      const auto rise = static_cast<Word>(static_cast<std::uint64_t>(value) - line.value);
      line.slope = rise / (index - line.start);
    }
    if (line.at(index) == value) {
      segments_.back() = line;
      has_slope_ = true;
      return;
    }
  }
  segments_.push_back({index, value, 0});
  has_slope_ = false;
}

void SeriesWriter::add(Word index, std::span<const Word> record) {
  auto form = std::ranges::find(forms_, record.size(), std::ranges::size);
  if (form == forms_.end()) form = forms_.emplace(form, record.size());
  form_.add(index, form - forms_.begin());
  for (std::size_t i = 0; i < record.size(); ++i) (*form)[i].add(index, record[i]);
}

Series SeriesWriter::write(SharingWriter& out) const {
  std::vector<Series::Form> forms;
  for (const std::vector<ColumnWriter>& columns : forms_) {
    std::vector<Word> words;
    std::map<std::vector<Segment>, std::vector<Word>> positions;
    for (const ColumnWriter& column : columns) {
      if (!column.is_constant()) positions[column.segments()].push_back(std::ssize(words));
      words.push_back(column.is_constant() ? column.segments()[0].value : 0);
    }
    std::vector<Series::Form::Varying> varying;
    varying.reserve(positions.size());
    for (const auto& [segments, at] : positions)
      varying.push_back({out.add(segments), out.add(at)});
    forms.push_back({out.add(words), out.add(varying)});
  }
  if (form_.is_constant() && forms.size() == 1 && forms[0].varying.empty())
    return {forms[0].words, {}, {}};
  return {{}, out.add(form_.segments()), out.add(forms)};
}

}  // namespace ridgeline::embed
