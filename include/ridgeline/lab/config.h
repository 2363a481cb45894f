// The attributes that tell a benchmark's cases apart, as in PyTorch's operator_benchmark.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ridgeline/dtype.h"

namespace ridgeline::lab {

using Sizes = std::vector<std::int64_t>;
using Value = std::variant<bool, std::int64_t, double, std::string, Sizes, DType>;

/// As Python prints it, without spaces in a list: "True", "0.5", "[64,1]", "torch.int32".
std::string to_string(const Value& value);

struct Attribute {
  std::string name{};
  Value value{};

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

struct Config {
  std::vector<Attribute> attributes{};
  std::string tag = "short";
  /// If not empty, it stands for the attributes in the case's name.
  std::string label{};

  /// Null if there is no such attribute.
  const Value* find(std::string_view name) const;

  friend bool operator==(const Config&, const Config&) = default;
};

using Configs = std::vector<Config>;

struct ConfigAxis {
  std::string name{};
  std::vector<Value> values{};
};

/// Each row of values for `names`, crossed with the axes. The last axis varies fastest.
Configs config_list(const std::vector<std::string>& names,
                    const std::vector<std::vector<Value>>& rows,
                    const std::vector<ConfigAxis>& axes = {}, const std::string& tag = "short");

/// Every combination of the axes, and of the tags as a last one.
Configs cross_product_configs(const std::vector<ConfigAxis>& axes,
                              const std::vector<std::string>& tags = {"short"});

Configs operator+(Configs first, const Configs& second);

/// operator_benchmark's name: "add_M8_N32_cpu_dtypetorch.int8".
std::string case_name(std::string_view op, const Config& config);

}  // namespace ridgeline::lab
