#include "lab/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lab/results/text.h"
#include "lab/statistics.h"
#include "lab/timing/units.h"

namespace ridgeline::lab {
namespace {

constexpr int colours = 8;  // The style sheet's c0 to c7.
constexpr int dashes = 4;   // Its d0 to d3.
constexpr double most_ticks = 6;

/// Whether a value has a place on a logarithmic axis.
bool is_plottable(double value) { return value > 1e-30 && value < 1e30; }

/// Turns values into the SVG's coordinates. Those across are percentages, so that the plot fits any
/// screen while its text and dots keep their size.
struct Frame {
  static constexpr double height = 190;

  double x(double value) const { return 100 * across.place(value); }
  double y(double value) const { return height * (1 - up.place(value)); }

  std::string grid() const {
    std::string svg;
    for (const double tick : across.ticks()) {
      svg += fmt::format(
          R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y2="{1}"/><text x="{0:.2f}%" y="{2}">{3}</text>)",
          x(tick), height, height + 17, across.label(tick));
    }
    for (const double tick : up.ticks()) {
      svg += fmt::format(
          R"(<line class="grid" x2="100%" y1="{0:.1f}" y2="{0:.1f}"/><text class="end" x="-6" y="{1:.1f}">{2}</text>)",
          y(tick), y(tick) + 4, up.label(tick));
    }
    return svg;
  }

  std::string line(std::span<const Point> points) const {
    std::map<double, std::vector<double>> heights;
    for (const Point& point : points) heights[x(point.x)].push_back(y(point.y));
    std::string corners;
    for (const auto& [place, its] : heights)
      corners += fmt::format("{:.2f},{:.1f} ", place, mean(its));
    return fmt::format(
        R"(<svg viewBox="0 0 100 {}" preserveAspectRatio="none"><polyline points="{}"/></svg>)",
        height, corners);
  }

  std::string dots(std::span<const Point> points) const {
    std::string svg;
    for (const Point& point : points) {
      svg += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.1f}" r="{}"><title>{}</title></circle>)",
                         x(point.x), y(point.y), points.size() > 60 ? 2 : 3.5,
                         html_text(point.description));
    }
    return svg;
  }

  Axis across;
  Axis up;
};

/// Each series' classes in the style sheet. Limits take no colour, so that two charts of the same
/// lines agree whether or not they have limits.
std::vector<std::string> styles_of(std::span<const Series> series) {
  std::vector<std::string> styles;
  int limits = 0;
  int others = 0;
  for (const Series& one : series) {
    const int nth = one.mark == Mark::limit ? limits++ : others++;
    styles.push_back(
        one.mark == Mark::limit
            ? fmt::format("limit d{}", nth % dashes)
            : fmt::format("c{}{}", nth % colours, nth / colours % 2 == 1 ? " hollow" : ""));
  }
  return styles;
}

}  // namespace

Axis::Axis(std::span<const double> values, Kind kind) : kind_(kind) {
  const auto [least, most] = std::ranges::minmax(values);
  const double low = scaled(least);
  const double high = scaled(most);
  // A logarithmic axis spans two ticks or more.
  const double margin = std::max((high - low) * 0.05, (2.4 - (high - low)) / 2);
  low_ = is_linear() ? 0 : low - margin;
  high_ = is_linear() ? high * 1.06 : high + margin;
}

double Axis::scaled(double value) const { return is_linear() ? value : std::log2(value); }

double Axis::place(double value) const {
  return std::clamp((scaled(value) - low_) / (high_ - low_), 0.0, 1.0);
}

std::vector<double> Axis::ticks() const {
  std::vector<double> ticks;
  if (is_linear()) {
    const double power = std::pow(10, std::floor(std::log10(high_ / 3)));
    double step = power * (high_ > 13 * power ? 5 : high_ > most_ticks * power ? 2 : 1);
    if (kind_ == Kind::count) step = std::max(step, 1.0);
    for (int i = kind_ == Kind::count ? 1 : 0; i * step < high_; ++i) ticks.push_back(i * step);
    return ticks;
  }

  const double octaves = high_ - low_;
  const double base = kind_ == Kind::bytes ? std::exp2(std::ceil(octaves / most_ticks))
                                           : std::pow(10, std::ceil(octaves / 24));
  const std::vector<double> multiples =
      kind_ != Kind::bytes && octaves < 8 ? std::vector{1., 2., 5.} : std::vector{1.};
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
  if (kind_ == Kind::seconds) {
    const TimeUnit unit = unit_for(tick * 1.001);  // A power of ten may have been rounded down.
    return fmt::format("{:.3g} {}", tick / unit.seconds, unit.symbol);
  }
  if (kind_ != Kind::bytes) return fmt::format("{:g}", tick);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (tick < 1024) return fmt::format("{:g} {}", tick, unit);
    tick /= 1024;
  }
  return fmt::format("{:g} TiB", tick);
}

void Plot::add(const std::string& name, Mark mark, Point point) {
  if (!is_plottable(point.x) || !is_plottable(point.y)) return;
  const auto [place, is_new] = places.try_emplace(name, series.size());
  if (is_new) series.push_back({name, mark});
  series[place->second].points.push_back(std::move(point));
}

std::string Plot::html() const {
  if (series.empty()) return "";
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  const Frame frame{{xs, x_kind}, {ys, y_kind}};
  const std::vector<std::string> styles = styles_of(series);
  std::string marks;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const auto& [name, mark, points] = series[i];
    marks += fmt::format("<g class=\"{}\" data-series=\"{}\">{}{}</g>\n", styles[i],
                         html_text(name), mark == Mark::dot ? "" : frame.line(points),
                         mark == Mark::limit ? "" : frame.dots(points));
  }
  return fmt::format(
      R"(<div><h4>{0}</h4><svg class="plot" height="{1}" role="img" aria-label="{0}">)"
      R"({2}<text x="50%" y="{3}">{4}</text>{5}</svg></div>)",
      html_text(title), Frame::height, frame.grid(), Frame::height + 35, html_text(x_title), marks);
}

std::string Plot::legend() const {
  const std::vector<std::string> styles = styles_of(series);
  std::string html;
  for (std::size_t i = 0; i < series.size(); ++i) {
    html += fmt::format(
        R"(<label><input type="checkbox" value="{2}" checked><svg class="{0}" width="22" height="10">{1}</svg>{2}</label>)",
        styles[i],
        series[i].mark == Mark::limit ? R"(<polyline points="0,5 22,5"/>)"
                                      : R"(<circle cx="11" cy="5" r="4.5"/>)",
        html_text(series[i].name));
  }
  return fmt::format(R"(<div class="legend">{}</div>)", html);
}

}  // namespace ridgeline::lab
