// A program of operators, as a front end gives it: no shape or dtype need be known.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/schema.h"
#include "ridgeline/tensor.h"

namespace ridgeline::ir {

using ValueId = std::int32_t;

/// Of a graph, or of one operator.
inline constexpr std::int64_t max_outputs = 1 << 20;

/// What an input is declared to be.
struct Type {
  static constexpr std::int64_t any_size = -1;

  Kinds kinds = kinds::any;
  std::optional<DType> dtype{};
  /// Below `any_size` a size is a symbol, as in TorchScript's SS(-2), and has one value in a call.
  std::optional<Dims> sizes{};
  std::optional<Dims> strides{};  ///< a hint only
};

/// "[8, *, SS(-2)]".
std::string declared_shape(const Dims& sizes);

struct Input {
  std::string name;  ///< as errors show it
  ValueId value = 0;
  Type type{};
  /// For an integer that repeats a symbolic size. Calls may leave out a trailing run of these.
  std::optional<std::int64_t> symbol{};
  /// Lets calls leave out a trailing run of inputs.
  std::optional<Value> default_value{};
  /// The number, or the list of sizes, that it was traced with. It is only a hint.
  std::optional<Value> example{};
};

/// Nodes that run in order, and the values that they leave.
struct Sequence {
  std::vector<std::int32_t> nodes;  ///< positions in Graph::nodes
  std::vector<ValueId> results;
};

struct OperatorCall {
  Overload overload;
  /// Operands that are all plain numbers give a plain number, and not a 0-dim tensor.
  bool keeps_numbers = false;
};

/// Runs the first of its two arms if its argument, a number, is true, and otherwise the second.
struct Branch {
  std::vector<Sequence> arms;
};

struct Node {
  std::variant<OperatorCall, Branch> operation;
  std::vector<ValueId> arguments;
  std::vector<ValueId> results;
  std::string label;  ///< starts its errors, as in "model.ir:7:18: aten::add"
};

/// Made by frontend::GraphBuilder.
struct Graph {
  template <class T>
  struct Bound {
    ValueId id;
    T value;
  };

  std::vector<Input> inputs;
  std::vector<Bound<Value>> constants;
  std::vector<Bound<Tensor>> captured;
  std::vector<Node> nodes;
  Sequence main;  ///< its results, with lists flattened, are the outputs
  ValueId value_count = 0;

  /// The caller's or captured tensor behind an external buffer.
  const Tensor& external(Origin origin, std::span<const Argument> arguments) const {
    const auto* const argument = std::get_if<FromArgument>(&origin);
    return argument != nullptr ? arguments[argument->position].tensor()
                               : captured[std::get<FromCaptured>(origin).position].value;
  }
};

/// Throws the error of a check that has failed, and left `word`.
[[noreturn]] void raise(const Graph& graph, const Check& check, std::uint64_t word);

}  // namespace ridgeline::ir
