// The element-level language that operators lower to and back ends implement.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ridgeline/dtype.h"

namespace ridgeline::graph {

/// Every primitive is defined for every input. Arithmetic takes operands of the result's dtype,
/// which is never a half type. Floats follow IEEE 754 with one rounding; integers wrap.
enum class Primitive : std::uint8_t {
  load,      ///< the current element of operand `immediate`
  store,     ///< writes its input to the current element of operand `immediate`
  number,    ///< run-time number `immediate`, already converted to the dtype
  constant,  ///< the bits `immediate`
  draw,  ///< int16: the dropout draw, less 32768, at operand `immediate`'s position; input: seed
  cast,  ///< as core::convert
  add,   ///< on bool, or
  subtract,
  multiply,  ///< on bool, and
  divide,    ///< floats only
  negate,
  multiply_add,  ///< a * b + c, rounded once
  less,          ///< bool; false if either input is NaN
  select,        ///< a ? b : c
};

struct PrimitiveInfo {
  std::string_view name;
  int inputs;
  int cost;  ///< roughly, instructions for one vector
};

constexpr PrimitiveInfo info(Primitive primitive) {
  constexpr PrimitiveInfo table[] = {{"load", 0, 0},     {"store", 1, 0},    {"number", 0, 0},
                                     {"constant", 0, 0}, {"draw", 1, 16},    {"cast", 1, 2},
                                     {"add", 2, 1},      {"subtract", 2, 1}, {"multiply", 2, 1},
                                     {"divide", 2, 8},   {"negate", 1, 1},   {"multiply_add", 3, 1},
                                     {"less", 2, 1},     {"select", 3, 1}};
  return table[static_cast<std::size_t>(primitive)];
}

struct Instruction {
  Primitive primitive;
  DType dtype;
  std::array<std::int32_t, 3> inputs{};  ///< positions of earlier instructions; unused ones are 0
  std::uint64_t immediate = 0;

  auto operator<=>(const Instruction&) const = default;

  bool reads_operand() const {
    return primitive == Primitive::load || primitive == Primitive::draw;
  }
};

/// What is computed for one element.
using Body = std::vector<Instruction>;

inline int cost(const Body& body) {
  int total = 0;
  for (const Instruction& instruction : body) total += info(instruction.primitive).cost;
  return total;
}

}  // namespace ridgeline::graph
