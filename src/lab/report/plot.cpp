#include "lab/report/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

constexpr int colours = 8;  // The style sheet's c0 to c7.
constexpr int dashes = 4;   // Its d0 to d3.

/// Turns values into the SVG's coordinates. Those across are percentages, so that the plot fits any
/// screen while its text and dots keep their size.
struct Frame {
  static constexpr double height = 320;

  double x(double value) const { return 100 * across.place(value); }
  double y(double value) const { return height * (1 - up.place(value)); }

  std::string level(double value, std::string_view style) const {
    return fmt::format(R"(<line class="{0}" x2="100%" y1="{1:.1f}" y2="{1:.1f}"/>)", style,
                       y(value));
  }

  std::string upright(double value, double from, double to, std::string_view style) const {
    return fmt::format(
        R"(<line class="{0}" x1="{1:.2f}%" x2="{1:.2f}%" y1="{2:.1f}" y2="{3:.1f}"/>)", style,
        x(value), from, to);
  }

  std::string grid() const {
    std::string svg;
    const std::vector<double> ticks = across.ticks();
    const std::size_t every = (ticks.size() + 4) / 5;  // A narrow screen has room for five labels.
    for (std::size_t i = 0; i < ticks.size(); ++i) {
      svg += upright(ticks[i], 0, height, "grid") +
             fmt::format(R"(<text class="{}" x="{:.2f}%" y="{}">{}</text>)",
                         i % every == 0 ? "" : "minor", x(ticks[i]), height + 18,
                         across.label(ticks[i]));
    }
    for (const double tick : up.ticks()) {
      svg += level(tick, "grid") + fmt::format(R"(<text class="end" x="-6" y="{:.1f}">{}</text>)",
                                               y(tick) + 4, up.label(tick));
    }
    return svg + fmt::format(R"(<text x="50%" y="{}">{}</text>)"
                             R"svg(<text transform="translate(-42 {}) rotate(-90)">{}</text>)svg",
                             height + 38, html_text(across.title()), height / 2,
                             html_text(up.title()));
  }

  std::string curve(std::vector<Point> points) const {
    std::ranges::sort(points, {}, &Point::x);
    std::string corners;
    for (const Point& point : points) {
      corners += fmt::format("{:.2f},{:.1f} ", x(point.x), y(point.y));
    }
    return fmt::format(
        R"(<svg viewBox="0 0 100 {}" preserveAspectRatio="none"><polyline points="{}"/></svg>)",
        height, corners);
  }

  std::string dots(std::span<const Point> points) const {
    std::string svg;
    for (const Point& point : points) {
      if (is_plottable(point.y_low) && is_plottable(point.y_high)) {
        svg += upright(point.x, y(point.y_low), y(point.y_high), "interval");
      }
      svg += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
                         x(point.x), y(point.y), points.size() > 60 ? 3 : 4,
                         html_text(point.description));
    }
    return svg;
  }

  Axis across;
  Axis up;
};

}  // namespace

bool is_plottable(double value) { return value > 1e-30 && value < 1e30; }

Axis::Axis(std::string title, std::span<const double> values, Kind kind)
    : title_(std::move(title)), kind_(kind) {
  std::vector<double> places;
  for (const double value : values) {
    if (is_plottable(value)) places.push_back(scaled(value));
  }
  if (places.empty()) places = {1};
  const auto [low, high] = std::ranges::minmax(places);
  const double margin = std::max((high - low) * 0.04, (1.4 - (high - low)) / 2);
  low_ = is_linear() ? 0 : low - margin;
  high_ = is_linear() ? high * 1.04 : high + margin;
}

double Axis::scaled(double value) const { return is_linear() ? value : std::log2(value); }

double Axis::place(double value) const {
  return std::clamp((scaled(value) - low_) / (high_ - low_), 0.0, 1.0);
}

std::vector<double> Axis::ticks() const {
  std::vector<double> ticks;
  if (is_linear()) {
    const double power = std::pow(10, std::floor(std::log10(high_ / 3)));
    double step = power * (high_ > 16 * power ? 5 : high_ > 8 * power ? 2 : 1);
    if (kind_ == Kind::count) step = std::max(step, 1.0);
    for (int i = kind_ == Kind::count ? 1 : 0; i * step < high_; ++i) ticks.push_back(i * step);
    return ticks;
  }

  const double octaves = high_ - low_;
  const double base = kind_ == Kind::bytes ? std::exp2(std::ceil(octaves / 12)) : 10;
  std::vector<double> multiples = {1};
  if (kind_ == Kind::ratio && octaves < 12) multiples = {1, 2, 5};
  if (kind_ == Kind::ratio && octaves < 4) multiples = {1, 1.5, 2, 3, 4, 5, 7};

  const double step = std::log2(base);
  for (auto power = static_cast<int>(std::floor(low_ / step)); power * step < high_; ++power) {
    for (const double multiple : multiples) {
      const double tick = multiple * std::pow(base, power);
      if (place(tick) > 0 && place(tick) < 1) ticks.push_back(tick);
    }
  }
  return ticks;
}

std::string Axis::label(double tick) const {
  if (kind_ != Kind::bytes) return fmt::format("{:g}", tick);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (tick < 1024) return fmt::format("{:g} {}", tick, unit);
    tick /= 1024;
  }
  return fmt::format("{:g} TiB", tick);
}

void Plot::add(const std::string& name, bool is_curve, Point point) {
  if (!is_plottable(point.x) || !is_plottable(point.y)) return;
  const auto [place, is_new] = places.try_emplace({name, is_curve}, series.size());
  if (is_new) series.push_back({name, is_curve});
  series[place->second].points.push_back(std::move(point));
}

std::string Plot::html() const {
  if (series.empty()) return "";
  std::vector<double> xs;
  std::vector<double> ys = {y_rule};
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  const Frame frame{{x_title, xs, x_kind}, {y_title, ys, y_kind}};
  std::string svg = frame.grid();
  if (is_plottable(y_rule)) svg += frame.level(y_rule, "rule");

  std::string legend;
  int curves = 0;
  int clouds = 0;
  for (const Series& one : series) {
    const int nth = one.is_curve ? curves++ : clouds++;
    const std::string style =
        one.is_curve ? fmt::format("d{}", nth % dashes)
                     : fmt::format("c{}{}", nth % colours, nth / colours % 2 == 1 ? " hollow" : "");
    // Many series share the room of a few.
    const double shift =
        spacing * std::min(1.0, 5.0 / series.size()) * (nth - (series.size() - 1) / 2.0);
    svg += fmt::format("<g class=\"{}\" transform=\"translate({:.1f})\">{}</g>\n", style, shift,
                       one.is_curve ? frame.curve(one.points) : frame.dots(one.points));
    legend += fmt::format(
        R"(<label><input type="checkbox" checked><svg class="{}" width="24" height="10">{}</svg>{}</label>)",
        style,
        one.is_curve ? R"(<polyline points="0,5 24,5"/>)" : R"(<circle cx="12" cy="5" r="4"/>)",
        html_text(one.name));
  }
  return fmt::format(R"(<figure><h2>{0}</h2><p>{1}</p><svg class="plot" height="{4}" role="img" )"
                     R"(aria-label="{0}">{2}</svg><div class="legend">{3}</div></figure>)",
                     html_text(title), html_text(caption), svg, legend, Frame::height);
}

}  // namespace ridgeline::lab
