#include "graph/operator.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/fail.h"
#include "ridgeline/lazy.h"

namespace ridgeline::graph {
namespace {

// TorchScript spells dtypes and memory formats as integers.
constexpr std::pair<std::string_view, Kinds> parameter_types[] = {
    {"Tensor", kinds::tensor},
    {"Operand", kinds::tensor | kinds::number},
    {"Number", kinds::number},
    {"Int", kinds::integer},
    {"Bool", kinds::boolean},
    {"Ints", kinds::list},
    {"Sizes", kinds::list},
    {"Dims", kinds::list | kinds::integer},
    {"Tensors", kinds::list},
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
  if (text == "True" || text == "False") return Number{text == "True"};
  if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2));
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_float = text.find_first_of(".e") != std::string_view::npos;
  return is_float ? Number{value} : Number{static_cast<std::int64_t>(value)};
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
  core::ensure(type != std::end(parameter_types), "a known parameter type");
  parameter.accepts |= type->second;
  parameter.default_text = text;
  if (!text.empty()) parameter.default_value = parse_default(text);
  return parameter;
}

Operator parse_row(const Row& row) {
  Operator op{row};
  std::string_view text = row.signature;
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
  return op;
}

bool names_in_place_form(std::string_view name, std::string_view spelling) {
  if (name.size() != spelling.size() + 1) return false;
  if (spelling.starts_with("__"))
    return name.starts_with("__i") && name.ends_with(spelling.substr(2));
  return name.ends_with('_') && name.starts_with(spelling);
}

}  // namespace

std::size_t Operator::operand_count() const {
  const auto takes_no_tensor = [](const Parameter& it) {
    return (it.accepts & kinds::tensor) == 0;
  };
  return std::ranges::find_if(parameters, takes_no_tensor) - parameters.begin();
}

bool Operator::takes(std::size_t count) const {
  if (count >= parameters.size()) return variadic || count == parameters.size();
  return parameters[count].default_value.has_value();
}

std::string Overload::name() const {
  return fmt::format("{}{}", op->name(), form == Form::in_place ? "_" : "");
}

std::span<const Operator> operators() {
  return core::lazy([] {
    std::vector<Operator> all;
    for (const auto rows :
         {activation_rows, arithmetic_rows, bitwise_rows, comparison_rows, copy_rows, division_rows,
          dropout_rows, fill_rows, join_rows, loss_rows, math_rows, normalisation_rows,
          reduction_rows, selection_rows, split_rows, view_rows, script_rows, tracer_rows}) {
      for (const Row& row : rows()) all.push_back(parse_row(row));
    }
    return all;
  });
}

std::vector<Overload> find_overloads(std::string_view name) {
  std::vector<Overload> found;
  for (const Operator& op : operators()) {
    for (const std::string_view spelling : op.names) {
      if (name == spelling || (spelling.starts_with("aten::") && name == spelling.substr(6)))
        found.push_back({&op, Form::plain});
      if (op.has(has_in_place) && names_in_place_form(name, spelling)) {
        found.push_back({&op, Form::in_place});
      }
    }
  }
  return found;
}

Overload find_operator(std::string_view name) {
  const std::vector<Overload> found = find_overloads(name);
  if (found.empty()) core::fail<ValueError>("{} is not an operator; see \"ridgeline ops\"", name);
  return found.front();
}

}  // namespace ridgeline::graph
