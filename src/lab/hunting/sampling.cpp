#include "lab/hunting/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "ridgeline/lab/fuzzer.h"

namespace ridgeline::lab {
namespace {

FuzzedParameter index_below(std::string name, std::size_t count) {
  return {std::move(name), Uniform{0, count - 1}};
}

/// Deals the logarithm of `elements` out in proportion to the squares of the shares, which gives
/// short axes beside long ones. Drawing each size alone would nearly always break the bound.
void deal_sizes(std::int64_t elements, std::vector<double> shares,
                const std::vector<std::int64_t*>& sizes) {
  for (double& share : shares) share *= share;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const double part = shares[i] / std::accumulate(shares.begin() + i, shares.end(), 0.0);
    *sizes[i] = std::clamp<double>(std::round(std::pow(elements, part)), 1, elements);
    elements /= *sizes[i];
  }
}

Weighted steps_for(Aim aim, bool written) {
  // A step of 2 at most doubles the memory that a call touches. Longer ones are slow by nature.
  if (aim == Aim::slow) return {{1, 0.8}, {-1, 0.1}, {2, 0.1}};
  return {{1, 0.55}, {2, 0.1}, {3, 0.05}, {-1, 0.1}, {-2, 0.05}, {written ? 1 : 0, 0.15}};
}

}  // namespace

Draw::Draw(std::uint32_t seed, int index, Aim aim) : seed_(seed), index_(index), aim_(aim) {}

std::uint32_t Draw::next_seed() {
  std::array<std::uint32_t, 1> mixed{};
  std::seed_seq{seed_, static_cast<std::uint32_t>(index_), seeds_taken_++}.generate(mixed.begin(),
                                                                                    mixed.end());
  return mixed[0];
}

Trial Draw::trial(std::span<const Benchmark> benchmarks, std::int64_t max_elements) {
  const auto draw = [&](std::vector<FuzzedParameter> parameters) {
    return Fuzzer(std::move(parameters), {}, {}, next_seed()).at(0).parameters;
  };
  const Benchmark& benchmark =
      benchmarks[draw({index_below("benchmark", benchmarks.size())}).integer("benchmark")];
  // Slowness needs enough work to show above the cost of a call.
  const std::int64_t min_elements = aim_ == Aim::slow ? max_elements / 4 + 1 : 1;
  const ParameterValues chosen = draw({index_below("op", benchmark.operators.size()),
                                       index_below("config", benchmark.configs.size()),
                                       {"elements", LogUniform{min_elements, max_elements}},
                                       {"as declared", Weighted{{1, 0.1}, {0, 0.9}}}});
  Trial trial{&benchmark, benchmark.operators[chosen.integer("op")],
              benchmark.configs[chosen.integer("config")]};

  // A graph may need relations between its sizes that only the declared ones have.
  const std::vector<std::int64_t*> sizes = trial.sizes();
  double declared_elements = 1;
  for (const std::int64_t* size : sizes) declared_elements *= *size;
  if (chosen.integer("as declared") == 1 && declared_elements <= max_elements) return trial;

  std::vector<double> shares(sizes.size());
  for (double& share : shares) share = draw({{"share", Uniform{1, 1000}}}).integer("share");
  deal_sizes(chosen.integer("elements"), shares, sizes);
  return trial;
}

void Draw::add_layouts(Trial& trial, const Outline& outline) {
  if (!trial.benchmark->fuzz.strides) return;
  for (const Outline::Operand& operand : outline.operands) {
    std::vector<FuzzedParameter> parameters = {
        {"plain", Weighted{{1, 0.3}, {0, 0.7}}},
        {"offset", Weighted{{0, 0.7}, {1, 0.1}, {3, 0.1}, {7, 0.1}}}};
    for (std::int64_t axis = 0; axis < operand.rank; ++axis) {
      parameters.push_back({std::to_string(axis), steps_for(aim_, operand.written)});
    }
    const FuzzedTensor axes{.name = "axes", .size = std::vector<Extent>(operand.rank, 1)};
    const FuzzedCase drawn = Fuzzer(std::move(parameters), {axes}, {}, next_seed()).at(0);

    Layout layout{.order = drawn.layout("axes").order,
                  .offset = drawn.parameters.integer("offset")};
    for (std::int64_t axis = 0; axis < operand.rank; ++axis) {
      layout.steps.push_back(drawn.parameters.integer(std::to_string(axis)));
    }
    layout.simplify();
    if (drawn.parameters.integer("plain") == 0 && layout != Layout{})
      trial.layouts[operand.name] = layout;
  }
}

}  // namespace ridgeline::lab
