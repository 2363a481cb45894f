// The element-level language that operators lower to and back ends implement.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"

namespace ridgeline::ir {

/// Every primitive is defined for every input. Arithmetic takes operands of the result's dtype,
/// which is never a half type. Floats follow IEEE 754 with one rounding; integers wrap.
enum class Primitive : std::uint8_t {
  load,      ///< the current element of operand `immediate`
  store,     ///< writes its input to the current element of operand `immediate`
  prefetch,  ///< no value: starts to fetch the current element of operand `immediate`
  number,    ///< run-time number `immediate`, already converted to the dtype
  constant,  ///< the bits `immediate`
  position,  ///< int64: the position that operand `immediate` has counted to
  draw,      ///< int16: the dropout draw, less 32768, at that position; input: the seed
  nonzero,   ///< its input; if that is 0, it also sets run-time number `immediate`, and the call
             ///< fails
  cast,      ///< as core::convert
  add,       ///< on bool, or
  subtract,
  multiply,  ///< on bool, and
  divide,    ///< integers truncate, and take a divisor of 0 for 1
  fmod,      ///< floats only; exact
  negate,
  multiply_add,  ///< a * b + c, rounded once
  less,          ///< comparisons give bool, and false if either input is NaN
  less_equal,
  equal,
  select,   ///< a ? b : c
  minimum,  ///< NaN if either input is, and the first input if they are equal
  maximum,
  abs,
  copysign,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< a count that is negative, or the width or more, shifts every bit out
  shift_right,
  integer_power,  ///< a negative exponent gives 0, unless the base is 1 or -1
  sqrt,
  floor,
  ceil,
  trunc,
  round,  ///< ties to even
  // From here on, functions of floats that are approximate. docs/accuracy.md has their errors.
  exp,
  exp2,
  expm1,
  log,
  log2,
  log10,
  log1p,
  pow,
  hypot,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  atan2,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  erfc,
  lgamma,
};

constexpr bool is_approximate(Primitive primitive) { return primitive >= Primitive::exp; }

struct PrimitiveInfo {
  std::string_view name;
  int inputs;
  int cost;  ///< roughly, instructions for one vector
};

inline constexpr PrimitiveInfo primitive_table[] = {
    {"load", 0, 0},         {"store", 1, 0},       {"prefetch", 0, 0},
    {"number", 0, 0},       {"constant", 0, 0},    {"position", 0, 0},
    {"draw", 1, 16},        {"nonzero", 1, 2},     {"cast", 1, 2},
    {"add", 2, 1},          {"subtract", 2, 1},    {"multiply", 2, 1},
    {"divide", 2, 8},       {"fmod", 2, 24},       {"negate", 1, 1},
    {"multiply_add", 3, 1}, {"less", 2, 1},        {"less_equal", 2, 1},
    {"equal", 2, 1},        {"select", 3, 1},      {"minimum", 2, 2},
    {"maximum", 2, 2},      {"abs", 1, 1},         {"copysign", 2, 2},
    {"bit_and", 2, 1},      {"bit_or", 2, 1},      {"bit_xor", 2, 1},
    {"shift_left", 2, 2},   {"shift_right", 2, 2}, {"integer_power", 2, 32},
    {"sqrt", 1, 8},         {"floor", 1, 1},       {"ceil", 1, 1},
    {"trunc", 1, 1},        {"round", 1, 1},       {"exp", 1, 18},
    {"exp2", 1, 32},        {"expm1", 1, 64},      {"log", 1, 24},
    {"log2", 1, 48},        {"log10", 1, 48},      {"log1p", 1, 48},
    {"pow", 2, 128},        {"hypot", 2, 48},      {"sin", 1, 40},
    {"cos", 1, 40},         {"tan", 1, 96},        {"asin", 1, 64},
    {"acos", 1, 64},        {"atan", 1, 96},       {"atan2", 2, 96},
    {"sinh", 1, 96},        {"cosh", 1, 96},       {"tanh", 1, 26},
    {"asinh", 1, 128},      {"acosh", 1, 128},     {"atanh", 1, 96},
    {"erf", 1, 30},         {"erfc", 1, 128},      {"lgamma", 1, 128}};
static_assert(std::size(primitive_table) == static_cast<std::size_t>(Primitive::lgamma) + 1);

constexpr PrimitiveInfo info(Primitive primitive) {
  return primitive_table[static_cast<std::size_t>(primitive)];
}

struct Instruction {
  Primitive primitive;
  DType dtype;
  std::array<std::int32_t, 3> inputs{};  ///< positions of earlier instructions; unused ones are 0
  std::uint64_t immediate = 0;

  auto operator<=>(const Instruction&) const = default;

  bool reads_operand() const { return primitive == Primitive::load || counts(); }
  bool counts() const { return primitive == Primitive::position || primitive == Primitive::draw; }
  bool names_number() const {
    return primitive == Primitive::number || primitive == Primitive::nonzero;
  }
};

/// What is computed for one element.
using Body = std::vector<Instruction>;

inline int cost(const Body& body) {
  int total = 0;
  for (const Instruction& instruction : body) total += info(instruction.primitive).cost;
  return total;
}

/// About how much code the body becomes, in instructions of the simplest kind.
inline std::size_t code_size(const Body& body) {
  constexpr std::size_t of_function = 10;
  std::size_t total = 0;
  for (const Instruction& instruction : body) {
    total += info(instruction.primitive).cost > info(Primitive::draw).cost ? of_function : 1;
  }
  return total;
}

/// How the values along a domain's last dimension combine into one.
///
/// The order is part of the meaning, so that no plan can change the bits. Value j goes to partial
/// result j % ways. If the count is no multiple of `ways`, the values left over go to the last
/// partial results instead. Then the second half of those is combined with the first, and so on.
struct Reduction {
  enum class Kind : std::uint8_t {
    none,
    sum,
    compensated_sum,  ///< each partial sum carries its rounding errors, and adds them at its end
    product,
    minimum,
    maximum,
  };

  Kind kind = Kind::none;
  int ways = 1;  ///< a power of two, and no more than the count

  auto operator<=>(const Reduction&) const = default;
  explicit operator bool() const { return kind != Kind::none; }

  Primitive combiner() const {
    if (kind == Kind::product) return Primitive::multiply;
    if (kind == Kind::minimum) return Primitive::minimum;
    return kind == Kind::maximum ? Primitive::maximum : Primitive::add;
  }
};

/// What a reduction starts from.
Scalar identity(Reduction::Kind kind, DType dtype);

}  // namespace ridgeline::ir
