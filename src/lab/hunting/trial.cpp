#include "lab/hunting/trial.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/fail.h"
#include "core/layout.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "lab/cases/copies.h"
#include "lab/integers.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

using Words = std::map<std::string, std::string>;

constexpr std::int64_t farthest_step = 1024;

Sizes identity(std::size_t rank) {
  Sizes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// The trial from this config with the words' sizes, if the words agree with the rest of it.
std::optional<Trial> match(Trial trial, const Words& words) {
  for (Attribute& attribute : trial.config.attributes) {
    const auto word = words.find(attribute.name);
    if (word == words.end()) return {};
    if (!trial.is_size(attribute)) {
      if (word->second != to_string(attribute.value)) return {};
      continue;
    }
    const Sizes sizes = parse_integers(word->second);
    auto* const list = std::get_if<Sizes>(&attribute.value);
    if (sizes.size() != (list != nullptr ? list->size() : 1)) return {};
    attribute.value = list != nullptr ? Value(sizes) : Value(sizes[0]);
  }
  return trial;
}

void read_layouts(Trial& trial, const Words& words) {
  for (const auto& [key, text] : words) {
    if (trial.config.find(key) != nullptr) continue;
    const std::size_t dot = key.rfind('.');
    const std::string field = dot == std::string::npos ? "" : key.substr(dot + 1);
    Layout& layout = trial.layouts[key.substr(0, dot)];
    if (field == "order") {
      layout.order = parse_integers(text);
    } else if (field == "steps") {
      layout.steps = parse_integers(text);
    } else if (field == "offset" && parse_integers(text).size() == 1) {
      layout.offset = parse_integers(text)[0];
    } else {
      fail<ValueError>("--replay: {}={} is no attribute, and no operand's order, steps or offset",
                       key, text);
    }
  }
}

}  // namespace

void Layout::simplify() {
  if (order == identity(order.size())) order.clear();
  if (steps == Sizes(steps.size(), 1)) steps.clear();
}

Tensor with_layout(const Tensor& tensor, const Layout& layout) {
  const Sizes axes = identity(tensor.dim());
  const Sizes order = layout.order.empty() ? axes : layout.order;
  const Sizes steps = layout.steps.empty() ? Sizes(axes.size(), 1) : layout.steps;
  const auto is_far = [](std::int64_t step) {
    return step < -farthest_step || step > farthest_step;
  };
  if (!std::ranges::is_permutation(order, axes) || steps.size() != axes.size() ||
      std::ranges::any_of(steps, is_far) || layout.offset < 0 || is_far(layout.offset)) {
    fail<ValueError>("order {}, steps {} and offset {} are no layout for the sizes {}",
                     ridgeline::to_string(Ints(order)), ridgeline::to_string(Ints(steps)),
                     layout.offset, ridgeline::to_string(tensor.sizes()));
  }
  if (tensor.numel() == 0) return tensor;

  // Make it with its axes in memory order, then put them back.
  Tensor source = core::on_host(tensor);
  Sizes spread;
  Sizes inverse(axes.size());
  for (const std::int64_t axis : order) {
    if (steps[axis] == 0) source = source.slice(axis, 0, 1);
    inverse[axis] = std::ssize(spread);
    spread.push_back(source.size(axis) * std::max<std::int64_t>(std::abs(steps[axis]), 1));
  }
  core::check_sizes(spread);
  const std::int64_t count = core::numel(spread);
  const Tensor memory = empty({layout.offset + count}, tensor.dtype());
  // The gaps hold a value that would spoil any result.
  std::memset(memory.data(), 0x7B, memory.numel() * itemsize(tensor.dtype()));
  Tensor target = memory.slice(0, layout.offset).view(spread).permute(inverse);
  for (const std::int64_t axis : axes) {
    if (steps[axis] != 0) target = target.slice(axis, {}, {}, steps[axis]);
  }
  core::plain_copy(target, source);
  target = target.expand(tensor.sizes());
  if (tensor.device() == Device{}) return target;
  return copy_operands({&target, 1}, 1, 0, tensor.device()).copies[0][0];
}

bool Trial::is_size(const Attribute& attribute) const {
  return std::ranges::count(benchmark->fuzz.sizes, attribute.name) > 0;
}

std::vector<std::int64_t*> Trial::sizes() {
  std::vector<std::int64_t*> all;
  for (Attribute& attribute : config.attributes) {
    if (!is_size(attribute)) continue;
    if (auto* const list = std::get_if<Sizes>(&attribute.value)) {
      for (std::int64_t& size : *list) all.push_back(&size);
    } else if (auto* const size = std::get_if<std::int64_t>(&attribute.value)) {
      all.push_back(size);
    } else {
      fail<TypeError>("fuzz: attribute {} is {}, not a size", attribute.name,
                      to_string(attribute.value));
    }
  }
  return all;
}

bool Trial::is_allowed() const {
  const auto agree = [&](const Attribute& ours, const Attribute& theirs) {
    if (!is_size(ours) || ours.name != theirs.name) return ours == theirs;
    const auto* const our_list = std::get_if<Sizes>(&ours.value);
    const auto* const their_list = std::get_if<Sizes>(&theirs.value);
    return our_list == nullptr || (their_list != nullptr && our_list->size() == their_list->size());
  };
  return std::ranges::any_of(benchmark->configs, [&](const Config& declared) {
    return std::ranges::equal(config.attributes, declared.attributes, agree);
  });
}

std::vector<std::string> to_words(const Trial& trial) {
  std::vector<std::string> words = {trial.op};
  for (const Attribute& attribute : trial.config.attributes) {
    const auto* const list =
        trial.is_size(attribute) ? std::get_if<Sizes>(&attribute.value) : nullptr;
    words.push_back(list != nullptr ? fmt::format("{}={}", attribute.name, fmt::join(*list, ","))
                                    : attribute.name + "=" + to_string(attribute.value));
  }
  for (const auto& [operand, layout] : trial.layouts) {
    const auto add = [&words, &name = operand](std::string_view field, const Sizes& values) {
      if (!values.empty())
        words.push_back(fmt::format("{}.{}={}", name, field, fmt::join(values, ",")));
    };
    add("order", layout.order);
    add("steps", layout.steps);
    if (layout.offset != 0) add("offset", {layout.offset});
  }
  return words;
}

Trial parse_trial(std::span<const Benchmark> benchmarks, std::span<const std::string> words) {
  Words values;
  for (const std::string& word : words.subspan(1)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) fail<ValueError>("--replay: \"{}\" is not name=value", word);
    values[word.substr(0, equals)] = word.substr(equals + 1);
  }
  // One config's attributes may be a part of another's: the longest match is meant.
  std::optional<Trial> best;
  for (const Benchmark& benchmark : benchmarks) {
    if (std::ranges::count(benchmark.operators, words[0]) == 0) continue;
    for (const Config& config : benchmark.configs) {
      if (best && best->config.attributes.size() >= config.attributes.size()) continue;
      if (auto trial = match({&benchmark, words[0], config}, values)) best = std::move(trial);
    }
  }
  if (!best) {
    const Benchmark& first = benchmarks[0];
    fail<ValueError>("--replay: no case is \"{}\"; one is \"{}\"", fmt::join(words, " "),
                     fmt::join(to_words({&first, first.operators[0], first.configs[0]}), " "));
  }
  read_layouts(*best, values);
  return *best;
}

}  // namespace ridgeline::lab
