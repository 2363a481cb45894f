// What all pointwise operators share: promotion, broadcasting and the result's strides.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include "ops/call.h"

namespace ridgeline::ops {

/// The result has the operands' common dtype. These say what becomes of some kinds of it.
enum class Promote : std::uint8_t {
  common,
  to_float,  ///< bool and integers become float32
  no_bool,
  only_floats,
  only_integers,
  no_floats,
};

/// The dtype that `operands` promote to. Those that are None do not count. Throws TypeError.
DType promote_operands(const Call& call, std::span<const Value> operands, Promote rule);

/// One pointwise statement whose operands are the call's first `operand_count` arguments.
class Pointwise {
 public:
  /// The first `conditions` of them broadcast, but take no part in promotion.
  Pointwise(Call& call, std::size_t operand_count, Promote rule, std::size_t conditions = 0);

  /// The operands' promoted dtype.
  DType dtype() const { return dtype_; }

  /// An operand, rounded to `dtype()` and then widened to the dtype that computes.
  Element operand(std::size_t position) { return rounded(call_[position]); }
  Element rounded(const Value& value);
  /// The same, but a number must fit `dtype()`.
  Element fitting(const Value& value);
  /// Straight to the dtype that computes, so that a factor is not rounded to a half type.
  Element unrounded(const Value& value);
  /// As in PyTorch, a second operand of one element keeps float32's precision beside a half type.
  Element second_factor();
  Element condition(std::size_t position) { return statement_.read(call_[position], DType::bool_); }

  /// For the few operators whose result does not follow the operands' strides.
  void make_row_major() { layout_ = core::contiguous_layout(layout_.sizes); }

  /// The result is bool if `value` is, and otherwise has `dtype()`.
  TensorValue finish(Element value);

 private:
  Call& call_;
  DType dtype_;
  Layout layout_;
  StatementBuilder statement_;
};

template <class Function, class... Elements>
constexpr std::size_t element_count() {
  if constexpr (std::is_invocable_v<Function, Elements...>) {
    return sizeof...(Elements);
  } else {
    return element_count<Function, Element, Elements...>();
  }
}

/// A row's `lower` for `Function`, which takes one Element for each of the row's operands, and then
/// one for each of its plain numbers:
///
///     {"leaky_relu(Tensor input, Number negative_slope=0.01)", "...", pointwise_forms,
///      pointwise<Promote::only_floats, [](Element x, Element s) { return select(x > 0, x, x * s);
///      }>}
template <Promote Rule, auto Function>
Value pointwise(Call& call) {
  const std::size_t operands = call.op().operand_count();
  Pointwise op(call, operands, Rule);
  return [&]<std::size_t... At>(std::index_sequence<At...>) {
    const Element inputs[] = {(At < operands ? op.operand(At) : op.unrounded(call[At]))...};
    return op.finish(Function(inputs[At]...));
  }(std::make_index_sequence<element_count<decltype(Function)>()>());
}

/// The same for a row that is one primitive.
template <Promote Rule, Primitive Which>
Value primitive(Call& call) {
  Pointwise op(call, info(Which).inputs, Rule);
  const Element first = op.operand(0);
  return op.finish(info(Which).inputs == 1 ? first.apply(Which)
                                           : first.apply(Which, {op.operand(1)}));
}

/// One step of a composite operator: writes `function` of `inputs`, each read as `dtype`.
template <class Function, class... Inputs>
TensorValue compute(Call& call, TensorValue target, DType dtype, const Function& function,
                    const Inputs&... inputs) {
  StatementBuilder statement = call.loop(target.layout.sizes);
  statement.write(target, std::apply(function, std::array{statement.read(inputs, dtype)...}));
  return target;
}

/// A number that must fit `dtype` in every call, or else raises as PyTorch does.
Number checked_for(Call& call, Number number, DType dtype);

/// An argument that fills elements of `dtype`: a number that fits, or a 0-dim tensor.
Value fill_value(Call& call, std::size_t position, DType dtype);

}  // namespace ridgeline::ops
