#include "lab/hunting/shrink.h"

#include <algorithm>
#include <set>

namespace ridgeline::lab {
namespace {

using Trials = std::vector<Trial>;

void add_plainer_layouts(const Trial& trial, Trials& simpler) {
  for (const auto& entry : trial.layouts) {
    const auto variant = [&]() -> Layout& {
      return simpler.emplace_back(trial).layouts[entry.first];
    };
    const Layout& layout = entry.second;
    variant() = {};
    if (layout.offset != 0) variant().offset = 0;
    if (layout.offset > 1) variant().offset = 1;
    if (!layout.order.empty()) variant().order.clear();
    if (!layout.steps.empty()) variant().steps.clear();
    for (std::size_t axis = 0; axis < layout.steps.size(); ++axis) {
      if (layout.steps[axis] != 1) variant().steps[axis] = 1;
      if (layout.steps[axis] < -1) variant().steps[axis] = -1;
      if (layout.steps[axis] < -1 || layout.steps[axis] > 2) variant().steps[axis] = 2;
    }
    for (std::size_t i = 1; i < layout.order.size(); ++i) {
      if (layout.order[i - 1] < layout.order[i]) continue;
      Sizes& order = variant().order;
      std::swap(order[i - 1], order[i]);
    }
  }
}

/// Takes an axis from every list of sizes, and every layout, of this rank.
Trial without_axis(Trial trial, std::size_t rank, std::int64_t axis) {
  for (Attribute& attribute : trial.config.attributes) {
    auto* const list = trial.is_size(attribute) ? std::get_if<Sizes>(&attribute.value) : nullptr;
    if (list != nullptr && list->size() == rank) list->erase(list->begin() + axis);
  }
  for (auto& [name, layout] : trial.layouts) {
    if (layout.steps.size() == rank) layout.steps.erase(layout.steps.begin() + axis);
    if (layout.order.size() != rank) continue;
    std::erase(layout.order, axis);
    for (std::int64_t& other : layout.order) other -= other > axis ? 1 : 0;
  }
  return trial;
}

void add_plainer_attributes(const Trial& trial, Trials& simpler) {
  for (std::size_t i = 0; i < trial.config.attributes.size(); ++i) {
    const Attribute& attribute = trial.config.attributes[i];
    if (!trial.is_size(attribute)) {
      const Value* const first = trial.benchmark->configs[0].find(attribute.name);
      if (first != nullptr) simpler.emplace_back(trial).config.attributes[i].value = *first;
    } else if (const auto* const list = std::get_if<Sizes>(&attribute.value)) {
      for (std::size_t axis = 0; axis < list->size(); ++axis) {
        simpler.push_back(without_axis(trial, list->size(), axis));
      }
    }
  }
}

/// Faults follow a size's remainder by a vector's or a tile's width, which halving would lose. So
/// powers of two are also taken off.
void add_smaller_sizes(Trial trial, Trials& simpler) {
  for (std::int64_t* const size : trial.sizes()) {
    const std::int64_t original = *size;
    std::set<std::int64_t> smaller = {1, 2, 3, original / 2};
    for (std::int64_t power = 1; power < original; power *= 2) {
      smaller.insert({original % power, power, original - power});
    }
    for (const std::int64_t value : smaller) {
      *size = value;
      if (value >= 1 && value < original) simpler.push_back(trial);
    }
    *size = original;
  }
}

Trials simpler_than(const Trial& trial) {
  Trials simpler;
  add_plainer_layouts(trial, simpler);
  add_plainer_attributes(trial, simpler);
  add_smaller_sizes(trial, simpler);
  for (Trial& one : simpler) {
    for (auto& [name, layout] : one.layouts) layout.simplify();
    std::erase_if(one.layouts, [](const auto& entry) { return entry.second == Layout{}; });
  }
  return simpler;
}

}  // namespace

Trial shrink(Trial trial, const std::function<bool(const Trial&)>& shows_fault) {
  std::set<std::vector<std::string>> tried = {to_words(trial)};
  while (true) {
    const Trials simpler = simpler_than(trial);
    const auto next = std::ranges::find_if(simpler, [&](const Trial& one) {
      return one.is_allowed() && tried.insert(to_words(one)).second && shows_fault(one);
    });
    if (next == simpler.end()) return trial;
    trial = *next;
  }
}

}  // namespace ridgeline::lab
