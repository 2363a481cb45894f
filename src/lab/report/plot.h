// SVG charts.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace ridgeline::lab {

class Axis {
 public:
  /// The first three are logarithmic, and the others start at 0.
  enum class Kind : std::uint8_t { ratio, seconds, bytes, linear, count };

  /// It covers `values`, which are positive.
  Axis(std::span<const double> values, Kind kind);

  /// From 0 to 1. Values beyond the ends stop there.
  double place(double value) const;
  std::vector<double> ticks() const;
  std::string label(double tick) const;

 private:
  bool is_linear() const { return kind_ >= Kind::linear; }
  double scaled(double value) const;

  Kind kind_;
  double low_ = 0;
  double high_ = 0;
};

struct Point {
  double x = 0;
  double y = 0;
  std::string description{};  ///< shown while the pointer is on it
};

enum class Mark : std::uint8_t {
  dot,
  line,   ///< dots, and a line through their mean at each x
  limit,  ///< a dashed line
};

struct Series {
  std::string name;
  Mark mark = Mark::dot;
  std::vector<Point> points{};
};

struct Plot {
  std::string title;  ///< of the vertical axis too
  std::string x_title;
  Axis::Kind x_kind = Axis::Kind::bytes;
  Axis::Kind y_kind = Axis::Kind::linear;
  std::vector<Series> series{};
  std::map<std::string, std::size_t> places{};  ///< in `series`

  /// Ignores a point that has no place on the axes.
  void add(const std::string& name, Mark mark, Point point);
  /// Nothing if there are no points.
  std::string html() const;
  /// Its boxes hide and show the series of the same names throughout its figure.
  std::string legend() const;
};

}  // namespace ridgeline::lab
