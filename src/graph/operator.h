// The operator table. Every front end finds operators here, and nowhere else.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/value.h"

namespace ridgeline::graph {

class Call;

enum class Form : std::uint8_t {
  plain,
  in_place,  ///< `name_`: the result is written to the first argument
  out,       ///< the result is written to an extra, last argument
};

/// Properties of a row.
enum Traits : std::uint16_t {
  has_in_place = 1 << 0,
  has_out = 1 << 1,
  out_keeps_dtype = 1 << 2,  ///< `out` must have the result's very dtype
  is_pointwise = 1 << 3,
  writes_input = 1 << 4,    ///< the plain form already writes its first argument
  is_view = 1 << 5,         ///< the result always shares the first argument's memory
  script_only = 1 << 6,     ///< a spelling or a helper of TorchScript's, not offered to users
  unpacks = 1 << 7,         ///< `lower` gives a list, with an item for each of the node's results
  returns_pair = 1 << 8,    ///< `lower` gives a list of two tensors, which users get as a tuple
  returns_list = 1 << 9,    ///< the same for a number of tensors that the arguments decide
  spans_devices = 1 << 10,  ///< tensors after the first may be on any device
  pointwise_forms = is_pointwise | has_in_place | has_out,
  exact_forms = pointwise_forms | out_keeps_dtype,
};

/// A row as it is written. Rows of one name are overloads, tried in order.
struct Row {
  /// Such as "add(Operand input, Operand other, *, Number alpha=1)", with the parameters in the
  /// order of PyTorch's schema. See `parameter_types` in operator.cpp; `?` also admits None, and
  /// "..." takes any further arguments. Other names may come first: "mul|multiply(...)".
  /// Those with a namespace, as in "aten::floordiv", are for TorchScript alone.
  std::string_view signature;
  std::string_view summary;
  int traits;
  Value (*lower)(Call& call);
  /// Python's arithmetic, for when every operand is a plain number.
  NumberFunction on_numbers = nullptr;
};

struct Parameter {
  std::string_view name;
  std::string_view type;
  Kinds accepts = 0;
  bool keyword_only = false;
  std::string_view default_text{};
  std::optional<Value> default_value{};
};

struct Operator : Row {
  std::vector<std::string_view> names{};
  std::vector<Parameter> parameters{};
  bool variadic = false;

  std::string_view name() const { return names.front(); }
  bool has(Traits trait) const { return (traits & trait) != 0; }
  /// How many of the first parameters take tensors.
  std::size_t operand_count() const;
  /// Whether the first parameter is a list of tensors. No other may be.
  bool takes_tensors() const { return !parameters.empty() && parameters[0].type == "Tensors"; }
  /// Whether `count` arguments, `out` aside, are enough and not too many.
  bool takes(std::size_t count) const;
};

struct Overload {
  const Operator* op = nullptr;
  Form form = Form::plain;

  /// "add" or "add_".
  std::string name() const;
};

std::span<const Operator> operators();

/// The plain or in-place forms that a name such as "add", "add_" or "__iand__" can mean.
std::vector<Overload> find_overloads(std::string_view name);

/// The first of them. Throws ValueError if there is none.
Overload find_operator(std::string_view name);

// The table's parts, one for each file of rows.
std::vector<Row> activation_rows();
std::vector<Row> arithmetic_rows();
std::vector<Row> bitwise_rows();
std::vector<Row> comparison_rows();
std::vector<Row> copy_rows();
std::vector<Row> division_rows();
std::vector<Row> dropout_rows();
std::vector<Row> fill_rows();
std::vector<Row> join_rows();
std::vector<Row> loss_rows();
std::vector<Row> math_rows();
std::vector<Row> normalisation_rows();
std::vector<Row> reduction_rows();
std::vector<Row> selection_rows();
std::vector<Row> split_rows();
std::vector<Row> view_rows();
std::vector<Row> script_rows();
std::vector<Row> tracer_rows();

}  // namespace ridgeline::graph
