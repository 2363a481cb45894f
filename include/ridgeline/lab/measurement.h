// Times of one task, and tables of them, as in torch.utils.benchmark.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

/// What was timed. Only `num_threads` has an effect: the rest are names for people.
struct TaskSpec {
  std::string stmt{};
  std::string setup{};
  std::string label{};
  std::string sub_label{};
  std::string description{};
  std::string env{};
  int num_threads = 1;

  friend bool operator==(const TaskSpec&, const TaskSpec&) = default;
};

/// All times are in seconds, and all but `raw_times` are for one call.
struct Measurement {
  std::int64_t number_per_run = 1;  ///< calls in a block
  std::vector<double> raw_times{};  ///< of each block
  TaskSpec task_spec{};
  Properties metadata{};  ///< for the caller's use

  std::vector<double> times() const;
  double median() const;
  double mean() const;
  double iqr() const;

  struct Bounds {
    double low = 0;
    double high = 0;
  };
  /// Holds the median with this confidence if the blocks are independent, whatever their
  /// distribution. With too few blocks for that (under 6 at 95%) it is their whole range.
  Bounds confidence_interval(double confidence = 0.95) const;
  /// The digits of the median that can be trusted, from 1 to 4.
  int significant_figures() const;

  /// Empty unless the interquartile range is a tenth of the median or more. From a quarter on it
  /// is worded more strongly.
  std::string warning() const;
  bool has_warnings() const { return !warning().empty(); }
  std::string title() const;

  /// Joins the measurements of equal tasks. Blocks are scaled to one call and metadata is dropped.
  static std::vector<Measurement> merge(std::span<const Measurement> measurements);
};

std::string to_string(const Measurement& measurement);

struct CompareOptions {
  enum class Color : std::uint8_t { none, by_column, by_row };

  bool trim_significant_figures = false;
  /// Marks the best time, and those over twice and five times as long, with terminal colours.
  Color color = Color::none;
};

/// A table of medians for each label, with a column for each description and a row for each thread
/// count, env and sub-label.
std::string compare_table(std::span<const Measurement> measurements, CompareOptions options = {});

}  // namespace ridgeline::lab
