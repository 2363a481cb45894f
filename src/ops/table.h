// The operator table. Its entries are in the files of `definitions`.
#pragma once

#include <span>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

class Call;

/// One overload as it is written. Pickles hold its first name and the names of its parameters.
struct Definition {
  /// Such as "add(Operand input, Operand other, *, Number alpha=1)", with the parameters in the
  /// order of PyTorch's schema. ir/schema.cpp lists the types; `?` also admits None, and "..."
  /// takes any further arguments. Other names may follow the first: "mul|multiply(...)". Those with
  /// a namespace, as in "aten::floordiv", are for TorchScript alone.
  std::string_view signature;
  std::string_view summary;
  int traits;  ///< a set of those in ir/schema.h
  /// Adds the call's statements to the program, and gives its result.
  Value (*lower)(Call& call);
  /// Python's arithmetic, for when every operand is a plain number.
  std::optional<Operation> on_numbers{};
};

/// Each file of `definitions` has one of these, which table.cpp lists.
using Definitions = std::initializer_list<Definition>;

struct Operator : ir::Schema {
  Value (*lower)(Call& call);
  std::optional<Operation> on_numbers;
  std::size_t position;  ///< in `operators()`
};

/// Every schema in a graph is that of an entry of this table.
inline const Operator& operator_of(Overload overload) {
  return static_cast<const Operator&>(*overload.op);
}

std::span<const Operator> operators();

/// The plain or in-place forms that a name such as "add", "add_" or "__iand__" can mean.
std::vector<Overload> overloads_named(std::string_view name);

}  // namespace ridgeline::ops
