// What flows along a graph's edges while it is lowered.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/program.h"
#include "ridgeline/argument.h"

namespace ridgeline::ir {

/// A set of the kinds of value.
using Kinds = std::uint16_t;

namespace kinds {
inline constexpr Kinds none = 1 << 0;
inline constexpr Kinds tensor = 1 << 1;
inline constexpr Kinds boolean = 1 << 2;
inline constexpr Kinds integer = 1 << 3;
inline constexpr Kinds floating = 1 << 4;
inline constexpr Kinds list = 1 << 5;
inline constexpr Kinds dtype = 1 << 6;
inline constexpr Kinds device = 1 << 7;
inline constexpr Kinds memory_format = 1 << 8;
inline constexpr Kinds text = 1 << 9;
inline constexpr Kinds number = boolean | integer | floating;
inline constexpr Kinds any = (text << 1) - 1;
}  // namespace kinds

/// "a Tensor or a number".
std::string describe(Kinds set);

struct Value;

/// A list or a tuple. Shared, so that copying a value costs the same however deeply it nests.
struct List {
  std::shared_ptr<const std::vector<Value>> items;
  int depth = 1;
};

struct Value : std::variant<std::monostate, TensorValue, Number, List, DType, Device, MemoryFormat,
                            std::string> {
  using variant::variant;

  Kinds kind() const;
  bool is_none() const { return index() == 0; }
  bool is_tensor() const { return std::holds_alternative<TensorValue>(*this); }

  // Each of these requires the matching kind.
  const TensorValue& tensor() const { return std::get<TensorValue>(*this); }
  Number number() const { return std::get<Number>(*this); }
  const std::vector<Value>& items() const { return *std::get<List>(*this).items; }
};

/// Throws ValueError if lists nest too deeply.
Value make_list(std::vector<Value> items);
Value make_list(Ints items);

constexpr Kinds kind_of(Scalar::Kind kind) { return kinds::boolean << static_cast<int>(kind); }
Kinds kind_of(const Argument& argument);

/// Any argument but a tensor, as a constant.
Value make_constant(const Argument& argument);

}  // namespace ridgeline::ir
