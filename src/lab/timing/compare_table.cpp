#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "lab/timing/units.h"
#include "ridgeline/lab/measurement.h"

namespace ridgeline::lab {
namespace {

using Group = std::vector<const Measurement*>;

const std::string& label_of(const Measurement& measurement) {
  const TaskSpec& task = measurement.task_spec;
  return task.label.empty() ? task.stmt : task.label;
}

const std::string& column_of(const Measurement& measurement) {
  return measurement.task_spec.description;
}

/// Its thread count, env and name.
std::tuple<int, std::string, std::string> row_of(const Measurement& measurement) {
  const TaskSpec& task = measurement.task_spec;
  return {task.num_threads, task.env, task.sub_label.empty() ? task.stmt : task.sub_label};
}

/// Groups are in order of first appearance.
template <class Key>
std::vector<Group> group_by(const Group& all, const Key& key) {
  std::vector<Group> groups;
  for (const Measurement* one : all) {
    auto same =
        std::ranges::find_if(groups, [&](const Group& g) { return key(*g[0]) == key(*one); });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(one);
  }
  return groups;
}

double best_of(const Group& group) {
  return std::ranges::min(group, {}, &Measurement::median)->median();
}

std::string number_text(const Measurement& measurement, TimeUnit unit, bool trim) {
  const double value = measurement.median() / unit.seconds;
  const char* const mark = measurement.has_warnings() ? "!" : " ";
  if (!trim || !(value > 0)) return fmt::format("{:.1f}{}", value, mark);
  const int last_place = std::floor(std::log10(value)) + 1 - measurement.significant_figures();
  const double step = std::pow(10, last_place);
  return fmt::format("{:.{}f}{}", std::round(value / step) * step, std::max(-last_place, 0), mark);
}

std::string colored(const std::string& text, double over_best) {
  const char* const code = over_best <= 1.01 ? "1;92"
                           : over_best >= 5  ? "1;31"
                           : over_best >= 2  ? "2;91"
                                             : nullptr;
  return code == nullptr ? text : fmt::format("\033[{}m{}\033[0m", code, text);
}

class Table {
 public:
  Table(const Group& all, CompareOptions options)
      : options_(options),
        label_(label_of(*all[0])),
        unit_(unit_for(best_of(all))),
        columns_(group_by(all, column_of)),
        rows_(group_by(all, row_of)) {
    std::ranges::stable_sort(rows_, {}, [](const Group& row) {
      return std::pair(row[0]->task_spec.num_threads, row[0]->task_spec.env);
    });
    for (const Group& row : rows_) name_width_ = std::max(name_width_, row_name(row).size());
    for (const Group& column : columns_) {
      std::size_t width = column_of(*column[0]).size() + 1;
      for (const Measurement* one : column) width = std::max(width, text_of(*one).size());
      widths_.push_back(width);
    }
  }

  std::string render() const {
    std::string header(name_width_ + 2, ' ');
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      header += fmt::format(" | {:>{}} ", column_of(*columns_[i][0]), widths_[i] - 1);
    }
    std::string text =
        fmt::format("[{:-^{}}]\n{}\n", " " + label_ + " ", header.size() - 2, header);
    int threads = 0;
    for (const Group& row : rows_) {
      if (std::exchange(threads, row[0]->task_spec.num_threads) != row[0]->task_spec.num_threads) {
        const std::string heading = fmt::format("{} thread{}: ", threads, threads == 1 ? "" : "s");
        text += fmt::format("{:-<{}}\n", heading, header.size());
      }
      text += fmt::format("  {:<{}}", row_name(row), name_width_);
      for (std::size_t i = 0; i < columns_.size(); ++i) text += " | " + cell(row, i);
      text += "\n";
    }
    return text + fmt::format("Times are in {} ({}).\n", unit_.plural, unit_.symbol);
  }

 private:
  static std::string row_name(const Group& row) {
    const auto [threads, env, name] = row_of(*row[0]);
    return env.empty() ? name : fmt::format("({}) {}", env, name);
  }

  std::string text_of(const Measurement& measurement) const {
    return number_text(measurement, unit_, options_.trim_significant_figures);
  }

  std::string cell(const Group& row, std::size_t column) const {
    const auto found = std::ranges::find_first_of(row, columns_[column]);
    std::string text =
        fmt::format("{:>{}}", found == row.end() ? "" : text_of(**found), widths_[column]);
    if (found == row.end() || options_.color == CompareOptions::Color::none) return text;
    Group rivals = options_.color == CompareOptions::Color::by_row ? row : columns_[column];
    std::erase_if(rivals, [&](const Measurement* rival) {
      return rival->task_spec.num_threads != row[0]->task_spec.num_threads;
    });
    return colored(text, (*found)->median() / best_of(rivals));
  }

  CompareOptions options_;
  std::string label_;
  TimeUnit unit_;
  std::vector<Group> columns_;
  std::vector<Group> rows_;
  std::size_t name_width_ = 0;
  std::vector<std::size_t> widths_;
};

}  // namespace

std::string compare_table(std::span<const Measurement> measurements, CompareOptions options) {
  const std::vector<Measurement> merged = Measurement::merge(measurements);
  Group all;
  for (const Measurement& one : merged) all.push_back(&one);
  std::string text;
  for (const Group& labelled : group_by(all, label_of)) {
    text += (text.empty() ? "" : "\n") + Table(labelled, options).render();
  }
  if (std::ranges::any_of(merged, &Measurement::has_warnings)) {
    text += "! marks a time whose interquartile range is a tenth of it or more.\n";
  }
  return text;
}

}  // namespace ridgeline::lab
