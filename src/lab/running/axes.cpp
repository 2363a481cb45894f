#include "lab/running/axes.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/parse.h"
#include "lab/integers.h"

namespace ridgeline::lab {
namespace {

struct Setting {
  std::string name;
  std::vector<std::string> values;
};

/// Commas inside brackets belong to a list of sizes.
Setting parse_setting(const std::string& text) {
  const std::size_t equals = text.find('=');
  Setting setting{text.substr(0, equals), {""}};
  int depth = 0;
  for (const char c : equals == std::string::npos ? "" : text.substr(equals + 1)) {
    depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    if (c == ',' && depth == 0) {
      setting.values.emplace_back();
    } else {
      setting.values.back() += c;
    }
  }
  for (std::string& value : setting.values) boost::trim(value);
  if (setting.name.empty() || depth != 0 || std::ranges::count(setting.values, "") > 0) {
    fail<ValueError>("needs a name and values, as in N=1024,4096 or shape=[2,3],[4,5]");
  }
  return setting;
}

Value parse_like(const Value& declared, const std::string& text) {
  if (std::holds_alternative<std::string>(declared)) return text;
  if (std::holds_alternative<DType>(declared)) return parse_dtype(text);
  if (std::holds_alternative<Sizes>(declared)) {
    if (text.starts_with('[') && text.ends_with(']'))
      return parse_integers(text.substr(1, text.size() - 2));
  } else if (const std::optional<Scalar> number = core::parse_scalar(text)) {
    const bool is_flag = number->kind() == Scalar::Kind::boolean;
    if (std::holds_alternative<bool>(declared) && is_flag) return number->to_bool();
    if (std::holds_alternative<double>(declared) && !is_flag) return number->to_double();
    // A whole number may be written as 1e6.
    const bool is_whole = static_cast<double>(number->to_int()) == number->to_double();
    if (std::holds_alternative<std::int64_t>(declared) && !is_flag && is_whole)
      return number->to_int();
  }
  fail<ValueError>("\"{}\" is not a value like {}", text, to_string(declared));
}

/// An axis may mix types, as with None among numbers. The first that reads the text decides, and
/// text is the last resort.
Value value_for(const Configs& configs, const std::string& name, const std::string& text) {
  std::vector<Value> declared;
  for (const Config& config : configs) {
    if (const Value* value = config.find(name)) declared.push_back(*value);
  }
  const auto is_it = [&](const Value& value) { return to_string(value) == text; };
  if (const auto same = std::ranges::find_if(declared, is_it); same != declared.end()) return *same;
  std::ranges::stable_partition(
      declared, [](const Value& value) { return !std::holds_alternative<std::string>(value); });
  for (const Value& value : std::span(declared).first(declared.size() - 1)) {
    try {
      return parse_like(value, text);
    } catch (const ValueError&) {
      continue;
    }
  }
  return parse_like(declared.back(), text);
}

/// The attributes of a random sample, or of a config with a label, only describe the case.
bool can_vary(const Benchmark& benchmark, const Config& config) {
  return !benchmark.fuzzed && config.label.empty();
}

bool set_axis(Benchmark& benchmark, const Setting& setting) {
  const auto has_axis = [&](const Config& config) {
    return can_vary(benchmark, config) && config.find(setting.name) != nullptr;
  };
  if (std::ranges::none_of(benchmark.configs, has_axis)) return false;
  std::vector<Value> values;
  values.reserve(setting.values.size());
  for (const std::string& text : setting.values)
    values.push_back(value_for(benchmark.configs, setting.name, text));
  Configs configs;
  for (Config config : benchmark.configs) {
    for (const Value& value : values) {
      if (has_axis(config))
        std::ranges::find(config.attributes, setting.name, &Attribute::name)->value = value;
      if (std::ranges::count(configs, config) == 0) configs.push_back(config);
    }
  }
  benchmark.configs = std::move(configs);
  return true;
}

}  // namespace

std::vector<std::string> set_axes(Benchmark& benchmark, std::span<const std::string> settings) {
  std::vector<std::string> found;
  for (const std::string& text : settings) {
    core::in_context("cannot set " + text, [&] {
      const Setting setting = parse_setting(text);
      if (std::ranges::count(found, setting.name) > 0)
        fail<ValueError>("{} is set twice; list its values with commas between", setting.name);
      if (set_axis(benchmark, setting)) found.push_back(setting.name);
    });
  }
  return found;
}

void set_axes(std::vector<Benchmark>& benchmarks, std::span<const std::string> settings) {
  if (settings.empty()) return;
  std::vector<std::string> found;
  std::vector<std::string> names;
  for (Benchmark& benchmark : benchmarks) {
    std::ranges::copy(set_axes(benchmark, settings), std::back_inserter(found));
    for (const Config& config : benchmark.configs) {
      if (!can_vary(benchmark, config)) continue;
      for (const Attribute& attribute : config.attributes) names.push_back(attribute.name);
    }
  }
  for (const std::string& text : settings) {
    const std::string name = text.substr(0, text.find('='));
    if (std::ranges::count(found, name) > 0) continue;
    fail<ValueError>("cannot set {}: no selected benchmark has that axis{}", text,
                     names.empty() ? "" : "; " + core::suggest(name, names));
  }
}

}  // namespace ridgeline::lab
