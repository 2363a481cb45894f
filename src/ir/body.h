// A body: the straight-line code that a loop runs for one index, in SSA form.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "ir/primitives.h"
#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"

namespace ridgeline::ir {

/// Names a combiner; see combiner.h.
enum class Reduction : std::uint8_t {
  sum,
  signed_sum,  ///< starts from -0, so a sum of nothing but -0 is -0
  compensated_sum,
  product,
  minimum,
  maximum,
  peak,  ///< a maximum of floats whose order cannot show: it skips NaN, and gives -0 for either
         ///< zero
  log_sum_exp
};

/// What an instruction does. `operand` and `word` are positions in the statement's lists, so a body
/// names no buffer or node, and equal bodies share their machine code.
namespace inst {

// clang-format off
/// A primitive of the inputs.
struct Apply { Primitive primitive; auto operator<=>(const Apply&) const = default; };
struct Constant { std::uint64_t bits; auto operator<=>(const Constant&) const = default; };
/// A run-time number, already converted to the instruction's dtype.
struct Number { std::size_t word; auto operator<=>(const Number&) const = default; };
/// An argument of a combiner's function.
struct Parameter { std::size_t position; auto operator<=>(const Parameter&) const = default; };
/// The element that a strided operand reaches.
struct Load { std::size_t operand; auto operator<=>(const Load&) const = default; };
/// The element that an indexed operand reaches for the input, an int64. An index out of range
/// counts as the last.
struct Gather { std::size_t operand; auto operator<=>(const Gather&) const = default; };
/// The int64 that a counted operand has reached.
struct Count { std::size_t operand; auto operator<=>(const Count&) const = default; };
/// The dropout draw at a counted operand's position, as uint16. The input is the seed.
struct Draw { std::size_t operand; auto operator<=>(const Draw&) const = default; };
/// Gives its input. If that is zero, it also sets the word of a `Check`, and the call fails.
struct CheckNonzero { std::size_t word; auto operator<=>(const CheckNonzero&) const = default; };
/// Takes the int64 `index`, `low` and `size`. Unless low <= index < size, it sets the word of a
/// `Check` to index - low, and gives the least int64. Otherwise it gives the index.
struct CheckIndex { std::size_t word; auto operator<=>(const CheckIndex&) const = default; };
/// The merge of its inputs so far along the scanned dimension, in order. A body has at most one.
struct Scan { Reduction reduction; auto operator<=>(const Scan&) const = default; };
/// A hint with no value: start to fetch the element that a strided operand reaches.
struct Prefetch { std::size_t operand; auto operator<=>(const Prefetch&) const = default; };

// The writes, which have no value.

/// Writes its input to the element that a strided operand reaches.
struct Store { std::size_t operand; auto operator<=>(const Store&) const = default; };
/// Converts its input to the instruction's dtype, combines it along the reduced dimension, and
/// writes the result to operand 0, whose stride along that dimension is 0. The dtype is not bool.
struct Reduce { Reduction reduction; auto operator<=>(const Reduce&) const = default; };
/// Writes its first input to the element that operand 0, which is indexed, reaches for its second.
/// With a reduction, it merges the input into that element, in the input's dtype, and converts the
/// result to its own. An index out of range writes nothing.
struct Scatter { std::optional<Reduction> reduction; auto operator<=>(const Scatter&) const = default; };
// clang-format on

}  // namespace inst

/// The positions in a body of up to three earlier instructions.
class Inputs {
 public:
  Inputs(std::initializer_list<std::int32_t> positions = {}) {
    for (const std::int32_t position : positions) push_back(position);
  }
  void push_back(std::int32_t position) { positions_.at(size_++) = position; }
  std::size_t size() const { return size_; }
  const std::int32_t* begin() const { return positions_.data(); }
  const std::int32_t* end() const { return begin() + size_; }
  std::int32_t operator[](std::size_t index) const { return positions_[index]; }
  auto operator<=>(const Inputs&) const = default;

 private:
  std::array<std::int32_t, 3> positions_{};
  std::uint8_t size_ = 0;
};

struct Instruction {
  std::variant<inst::Apply, inst::Constant, inst::Number, inst::Parameter, inst::Load, inst::Gather,
               inst::Count, inst::Draw, inst::CheckNonzero, inst::CheckIndex, inst::Scan,
               inst::Prefetch, inst::Store, inst::Reduce, inst::Scatter>
      operation;
  DType dtype;
  Inputs inputs{};

  auto operator<=>(const Instruction&) const = default;

  /// Null if the operation is another.
  template <class Operation>
  const Operation* as() const {
    return std::get_if<Operation>(&operation);
  }
};

using Body = std::vector<Instruction>;

}  // namespace ridgeline::ir
