// x + y on 250 random shapes and orders in memory, the same ones that PyTorch's Fuzzer draws.

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "lab/statistics.h"
#include "ridgeline/lab/fuzzer.h"
#include "ridgeline/ridgeline.h"
#include "suites/plain_add.h"
#include "suites/suites.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Tensors;
using Cases = std::vector<lab::FuzzedCase>;

constexpr std::size_t listed = 15;

Cases draw_cases() {
  const lab::LogUniform size{16, 16384};
  const auto operand = [](std::string name) {
    return lab::FuzzedTensor{.name = std::move(name),
                             .size = {"k0", "k1", "k2"},
                             .probability_contiguous = 0.75,
                             .min_elements = 65536,
                             .max_elements = 131072,
                             .dim_parameter = "rank"};
  };
  return lab::Fuzzer({{"k0", size},
                      {"k1", size},
                      {"k2", size},
                      {"rank", lab::Weighted{{2, 0.6}, {3, 0.4}}}},
                     {operand("x"), operand("y")}, {}, /*seed=*/0)
      .take(250);
}

std::string order_text(const lab::FuzzedLayout& layout) {
  return layout.is_contiguous() ? "contiguous" : to_string(Ints(layout.order));
}

struct Timed {
  double nanoseconds;  ///< an element
  double fraction_of_roof;
  const lab::FuzzedCase* drawn;
};

std::string listing(std::string_view title, std::span<const Timed> some) {
  constexpr std::string_view columns = "{:>10} {:>8} {:>5} {:>9}  {:<16} {:<11} {}\n";
  std::string text = fmt::format("{}\n", title);
  text += fmt::format(columns, "ns/element", "of roof", "case", "elements", "shape", "x order",
                      "y order");
  for (const auto& [nanoseconds, fraction, drawn] : some) {
    const lab::FuzzedLayout& x = drawn->layout("x");
    text += fmt::format(columns, fmt::format("{:.3f}", nanoseconds),
                        fraction > 0 ? fmt::format("{:.0f}%", 100 * fraction) : "", drawn->index,
                        x.numel(), to_string(Ints(x.sizes)), order_text(x),
                        order_text(drawn->layout("y")));
  }
  return text;
}

std::string summarise(const Cases& cases, std::span<const lab::Row> rows) {
  std::vector<Timed> timed;
  std::vector<double> nanoseconds;
  double attempts = 0;
  for (const lab::Row& row : rows) {
    const lab::FuzzedCase& drawn = cases.at(std::stoi(row.attributes.front().second));
    nanoseconds.push_back(1e9 * row.median_seconds() / row.elements);
    timed.push_back({nanoseconds.back(), row.fraction_of_roof(), &drawn});
    attempts += drawn.attempts;
  }
  std::ranges::sort(timed, {}, &Timed::nanoseconds);
  const std::string lists = timed.size() <= 2 * listed
                                ? listing("all", timed)
                                : listing("best", std::span(timed).first(listed)) +
                                      listing("worst", std::span(timed).last(listed));
  return lists + fmt::format(
                     "{} cases: geometric mean {:.3f} ns an element, slowest/fastest {:.2f}, "
                     "{:.1f} attempts for each valid case\n",
                     timed.size(), lab::geometric_mean(nanoseconds),
                     timed.back().nanoseconds / timed.front().nanoseconds, attempts / timed.size());
}

}  // namespace

lab::Benchmark layouts_suite() {
  const auto cases = std::make_shared<const Cases>(draw_cases());
  lab::Configs configs;
  for (const lab::FuzzedCase& drawn : *cases) {
    configs.push_back({{{"case", drawn.index},
                        {"shape", drawn.layout("x").sizes},
                        {"x", drawn.layout("x").order},
                        {"y", drawn.layout("y").order}}});
  }
  const auto declare = [cases](lab::Case& c) {
    const lab::FuzzedCase& drawn = cases->at(c.integer("case"));
    c.input("x", drawn.tensor("x"));
    c.input("y", drawn.tensor("y"));
    c.flops(drawn.layout("x").numel());
    c.reference([](Tensors t) { return plain_add(t[0], t[1]); }, lab::exact);
    c.implementation("ridgeline", [](Tensors t) { return t[0] + t[1]; });
  };
  return {.suite = "layouts",
          .operators = {"add"},
          .configs = configs,
          .declare = declare,
          .fuzz = {.strides = true},
          .summary = [cases](std::span<const lab::Row> rows) { return summarise(*cases, rows); },
          .fuzzed = true};
}

}  // namespace ridgeline::benchmarks
