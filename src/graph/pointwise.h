// What all pointwise operators share: promotion, broadcasting and the result's strides.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "graph/call.h"

namespace ridgeline::graph {

enum class Promote : std::uint8_t {
  common,    ///< the operands' common dtype
  to_float,  ///< the same, but float32 if that is bool or an integer
};

/// One pointwise statement whose operands are the call's first `operand_count` arguments.
class Pointwise {
 public:
  Pointwise(Call& call, std::size_t operand_count, Promote rule);

  /// The operands' promoted dtype, which the result has too.
  DType dtype() const { return dtype_; }

  /// An operand, rounded to `dtype()` and then widened to the dtype that computes.
  Element operand(std::size_t position) { return rounded(call_[position]); }
  Element rounded(const Value& value);
  /// Straight to the dtype that computes, so that a factor is not rounded to a half type.
  Element unrounded(const Value& value);

  TensorValue finish(Element value);

 private:
  Call& call_;
  DType dtype_;
  Layout layout_;
  StatementBuilder statement_;
};

/// A row's `lower` for `Function`, which takes one Element for each operand:
///
///     {"square(Tensor input)", "input * input", pointwise_forms,
///      lower_pointwise<Promote::common, [](Element x) { return x * x; }>}
template <Promote Rule, auto Function>
Value lower_pointwise(Call& call) {
  constexpr bool unary = std::is_invocable_v<decltype(Function), Element>;
  constexpr bool binary = std::is_invocable_v<decltype(Function), Element, Element>;
  constexpr std::size_t count = unary ? 1 : (binary ? 2 : 3);
  Pointwise op(call, count, Rule);
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    const Element operands[] = {op.operand(Position)...};
    return op.finish(Function(operands[Position]...));
  }(std::make_index_sequence<count>());
}

/// A number that must fit `dtype` in every call, or else raises as PyTorch does.
Number checked_for(Call& call, Number number, DType dtype);

}  // namespace ridgeline::graph
