// What a graph knows of an operator: its names, its parameters and its properties.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/value.h"

namespace ridgeline::ir {

enum class Form : std::uint8_t {
  plain,
  in_place,  ///< `name_`: the result is written to the first argument
  out,       ///< the result is written to an extra, last argument
};

namespace trait {
/// Properties of an operator.
enum Traits : std::uint16_t {
  has_in_place = 1 << 0,
  has_out = 1 << 1,
  out_keeps_dtype = 1 << 2,  ///< `out` must have the result's very dtype
  is_pointwise = 1 << 3,
  writes_input = 1 << 4,    ///< the plain form already writes its first argument
  is_view = 1 << 5,         ///< the result always shares the first argument's memory
  is_internal = 1 << 6,     ///< for TorchScript or the tracer, and not offered to users
  unpacks = 1 << 7,         ///< it gives a list, with an item for each of the node's results
  returns_pair = 1 << 8,    ///< it gives a list of two tensors, which users get as a tuple
  returns_list = 1 << 9,    ///< the same for a number of tensors that the arguments decide
  spans_devices = 1 << 10,  ///< tensors after the first may be on any device
  pointwise_forms = is_pointwise | has_in_place | has_out,
  exact_forms = pointwise_forms | out_keeps_dtype,
};
}  // namespace trait

struct Parameter {
  std::string_view name;
  std::string_view type;
  Kinds accepts = 0;
  bool keyword_only = false;
  std::string_view default_text{};
  std::optional<Value> default_value{};
};

struct Schema {
  std::string_view signature;
  std::string_view summary;
  int traits = 0;
  std::vector<std::string_view> names{};
  std::vector<Parameter> parameters{};
  bool variadic = false;  ///< any further arguments may follow
  /// The one parameter, if any, that is a list whose items an eager kernel takes one by one.
  std::optional<std::size_t> spread_list{};

  std::string_view name() const { return names.front(); }
  bool has(trait::Traits wanted) const { return (traits & wanted) != 0; }
  bool gives_several() const { return has(trait::returns_pair) || has(trait::returns_list); }
  /// The number of parameters if there is none of that name.
  std::size_t position_of(std::string_view parameter) const {
    // Many names have one length, so the first letter saves most calls of memcmp.
    const auto is_it = [&](const Parameter& it) {
      return parameter.starts_with(it.name[0]) && it.name == parameter;
    };
    return std::ranges::find_if(parameters, is_it) - parameters.begin();
  }
  /// How many of the first parameters take tensors.
  std::size_t operand_count() const;

  /// Whether `count` arguments, `out` aside, are enough and not too many.
  bool takes(std::size_t count) const;
};

struct Overload {
  const Schema* op = nullptr;
  Form form = Form::plain;

  /// "add" or "add_".
  std::string name() const;
};

/// Reads a signature as ops/table.h describes it. The result points into both texts.
Schema parse_schema(std::string_view signature, std::string_view summary, int traits);

}  // namespace ridgeline::ir
