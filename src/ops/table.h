// The operator table. Every front end finds operators here, and nowhere else.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

class Call;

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

struct Operator : ir::Schema {
  Value (*lower)(Call& call);
  NumberFunction on_numbers;
};

/// Every schema in a graph is that of an entry of this table.
inline const Operator& operator_of(Overload overload) {
  return static_cast<const Operator&>(*overload.op);
}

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

}  // namespace ridgeline::ops
