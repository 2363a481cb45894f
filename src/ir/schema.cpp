#include "ir/schema.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/parse.h"

namespace ridgeline::ir {
namespace {

// TorchScript spells dtypes and memory formats as integers.
constexpr std::pair<std::string_view, Kinds> parameter_types[] = {
    {"Tensor", kinds::tensor},
    {"Operand", kinds::tensor | kinds::number},
    {"Number", kinds::number},
    {"Int", kinds::integer},
    {"Unsigned", kinds::integer},  // From Python it may be up to 2^64, and keeps its bits.
    {"Bool", kinds::boolean},
    {"Ints", kinds::list},
    {"Sizes", kinds::list},
    {"Dims", kinds::list | kinds::integer},
    {"Tensors", kinds::list},
    {"Indices", kinds::list},  // Of tensors and Nones.
    {"Numbers", kinds::list},
    {"List", kinds::list},
    {"DType", kinds::dtype | kinds::integer},
    {"Device", kinds::device},
    {"MemoryFormat", kinds::memory_format | kinds::integer},
    {"Text", kinds::text},
    {"Order", kinds::number | kinds::text},
    {"Any", kinds::any}};

/// Removes and returns what comes before `separator`, or everything.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::size_t at = text.find(separator);
  const std::string_view head = text.substr(0, at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + separator.size());
  return head;
}

Value parse_default(std::string_view text) {
  if (text == "None") return {};
  if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2));
  return Number{core::parse_scalar(text).value()};
}

Parameter parse_parameter(std::string_view text) {
  Parameter parameter;
  parameter.type = take_until(text, " ");
  parameter.name = take_until(text, "=");
  if (parameter.type.ends_with('?')) {
    parameter.type.remove_suffix(1);
    parameter.accepts = kinds::none;
  }
  const auto* const type = std::ranges::find(parameter_types, parameter.type,
                                             &std::pair<std::string_view, Kinds>::first);
  ensure(type != std::end(parameter_types), "a known parameter type");
  parameter.accepts |= type->second;
  parameter.default_text = text;
  if (!text.empty()) parameter.default_value = parse_default(text);
  return parameter;
}

}  // namespace

Schema parse_schema(std::string_view text, std::string_view summary, int traits) {
  Schema op{text, summary, traits};
  for (std::string_view names = take_until(text, "("); !names.empty();) {
    op.names.push_back(take_until(names, "|"));
  }
  text.remove_suffix(1);
  for (bool keyword_only = false; !text.empty();) {
    const std::string_view item = take_until(text, ", ");
    if (item == "*") {
      keyword_only = true;
    } else if (item == "...") {
      op.variadic = true;
    } else {
      op.parameters.push_back(parse_parameter(item));
      op.parameters.back().keyword_only = keyword_only;
    }
  }
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    const std::string_view type = op.parameters[i].type;
    if (type == "Tensors" || type == "Indices" || type == "Numbers") op.spread_list = i;
  }
  return op;
}

std::size_t Schema::operand_count() const {
  const auto takes_no_tensor = [](const Parameter& it) {
    return (it.accepts & kinds::tensor) == 0;
  };
  return std::ranges::find_if(parameters, takes_no_tensor) - parameters.begin();
}

bool Schema::takes(std::size_t count) const {
  if (count >= parameters.size()) return variadic || count == parameters.size();
  return parameters[count].default_value.has_value();
}

std::string Overload::name() const {
  return fmt::format("{}{}", op->name(), form == Form::in_place ? "_" : "");
}

}  // namespace ridgeline::ir
