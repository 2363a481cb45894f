#include "ridgeline/lab/config.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "ridgeline/scalar.h"

namespace ridgeline::lab {
namespace {

Configs cross(Configs configs, const std::vector<ConfigAxis>& axes) {
  for (const ConfigAxis& axis : axes) {
    if (axis.values.empty()) fail<ValueError>("configs: axis {} has no values", axis.name);
    Configs crossed;
    for (const Config& config : configs) {
      if (config.find(axis.name) != nullptr) {
        fail<ValueError>("configs: attribute {} is given twice", axis.name);
      }
      for (const Value& value : axis.values) {
        crossed.emplace_back(config).attributes.push_back({axis.name, value});
      }
    }
    configs = std::move(crossed);
  }
  return configs;
}

}  // namespace

std::string to_string(const Value& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::string>) {
          return held;
        } else if constexpr (std::is_same_v<T, Sizes>) {
          return fmt::format("[{}]", fmt::join(held, ","));
        } else if constexpr (std::is_same_v<T, DType>) {
          return fmt::format("torch.{}", ridgeline::name(held));
        } else {
          return ridgeline::to_string(Scalar(held));
        }
      },
      value);
}

const Value* Config::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

Configs config_list(const std::vector<std::string>& names,
                    const std::vector<std::vector<Value>>& rows,
                    const std::vector<ConfigAxis>& axes, const std::string& tag) {
  Configs configs;
  for (const auto& row : rows) {
    if (row.size() != names.size()) {
      fail<ValueError>("config_list: row {} has {} values for {} names", configs.size(), row.size(),
                       names.size());
    }
    Config& config = configs.emplace_back(Config{.tag = tag});
    for (std::size_t i = 0; i < row.size(); ++i) config.attributes.push_back({names[i], row[i]});
  }
  return cross(std::move(configs), axes);
}

Configs cross_product_configs(const std::vector<ConfigAxis>& axes,
                              const std::vector<std::string>& tags) {
  Configs configs;
  for (const Config& config : cross({Config{}}, axes)) {
    for (const std::string& tag : tags) configs.push_back({config.attributes, tag});
  }
  return configs;
}

Configs operator+(Configs first, const Configs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string case_name(std::string_view op, const Config& config) {
  if (!config.label.empty()) return fmt::format("{}_{}", op, config.label);
  std::string name(op);
  for (const auto& [key, value] : config.attributes) {
    name += fmt::format("_{}{}", key == "device" ? "" : key, to_string(value));
  }
  std::erase(name, ' ');
  return name;
}

}  // namespace ridgeline::lab
