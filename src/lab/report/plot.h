// SVG charts.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace ridgeline::lab {

/// Whether a value has a place on a logarithmic axis.
bool is_plottable(double value);

class Axis {
 public:
  /// The first two are logarithmic, and the others start at 0.
  enum class Kind : std::uint8_t { ratio, bytes, linear, count };

  /// It covers the plottable ones of `values`.
  Axis(std::string title, std::span<const double> values, Kind kind);

  /// From 0 to 1. Values beyond the ends stop there.
  double place(double value) const;
  std::vector<double> ticks() const;
  std::string label(double tick) const;
  const std::string& title() const { return title_; }

 private:
  bool is_linear() const { return kind_ >= Kind::linear; }
  double scaled(double value) const;

  std::string title_;
  Kind kind_;
  double low_ = 0;
  double high_ = 0;
};

struct Point {
  double x = 0;
  double y = 0;
  double y_low = 0;  ///< with `y_high`, an interval to draw
  double y_high = 0;
  std::string description{};
};

struct Series {
  std::string name;
  bool is_curve = false;
  std::vector<Point> points{};
};

struct Plot {
  std::string title;
  std::string caption;
  std::string x_title;
  Axis::Kind x_kind = Axis::Kind::bytes;
  std::string y_title;
  Axis::Kind y_kind = Axis::Kind::ratio;
  double y_rule = 0;   ///< a level to mark
  double spacing = 0;  ///< pixels between series, whose dots would otherwise hide each other
  std::vector<Series> series{};
  std::map<std::pair<std::string, bool>, std::size_t> places{};  ///< in `series`

  /// Ignores a point that has no place on the axes.
  void add(const std::string& name, bool is_curve, Point point);
  /// A figure with its legend, or nothing if there are no points.
  std::string html() const;
};

}  // namespace ridgeline::lab
