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

/// The result's dtype for operands whose common one is `common`. Throws TypeError.
DType promoted(const Call& call, DType common, Promote rule);
/// The dtype that `operands` promote to. Those that are None do not count. Throws TypeError.
DType promote_operands(const Call& call, std::span<const Value> operands, Promote rule);

/// One pointwise statement, whose result has the operands' promoted dtype and broadcast shape.
class Pointwise {
 public:
  Pointwise(Call& call, Promote rule) : Pointwise(call, rule, call.operands()) {}
  /// The first `conditions` of the operands broadcast, but take no part in promotion.
  Pointwise(Call& call, Promote rule, std::span<const Value> operands, std::size_t conditions = 0);

  /// The operands' promoted dtype.
  DType dtype() const { return dtype_; }

  /// An operand, rounded to `dtype()` and then widened to the dtype that computes.
  Element operand(std::string_view name) { return rounded(call_[name]); }
  Element rounded(const Value& value);
  /// The same, but a number must fit `dtype()`.
  Element fitting(const Value& value);
  /// Straight to the dtype that computes, so that a factor is not rounded to a half type.
  Element unrounded(const Value& value);
  /// As in PyTorch, `other` of one element keeps float32's precision beside a half type.
  Element second_factor();
  Element condition(std::string_view name) { return statement_.read(call_[name], DType::bool_); }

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

/// An operator's `lower` for `Function`, which takes an Element for each parameter in order: first
/// the operands, and then plain numbers. `leaky_relu(Tensor input, Number negative_slope)` is
///
///     pointwise<only_floats, [](Element x, Element s) { return select(x > 0, x, x * s); }>
template <Promote Rule, auto Function>
Value pointwise(Call& call) {
  Pointwise op(call, Rule);
  const std::span<const Value> all = call.arguments();
  return [&]<std::size_t... At>(std::index_sequence<At...>) {
    const Element inputs[] = {
        (At < call.operands().size() ? op.rounded(all[At]) : op.unrounded(all[At]))...};
    return op.finish(Function(inputs[At]...));
  }(std::make_index_sequence<element_count<decltype(Function)>()>());
}

/// The same for an operator that is one primitive of one or two inputs.
template <Promote Rule, Primitive Which>
Value primitive(Call& call) {
  Pointwise op(call, Rule);
  const Element first = op.rounded(call.operands()[0]);
  return op.finish(info(Which).inputs == 1 ? first.apply(Which)
                                           : first.apply(Which, {op.rounded(call.operands()[1])}));
}

/// One statement of a composite operator: it writes `function` of `inputs`, each read as `dtype`.
template <class Function, class... Inputs>
TensorValue compute(Call& call, TensorValue target, DType dtype, const Function& function,
                    const Inputs&... inputs) {
  StatementBuilder statement = call.loop(target.layout.sizes);
  statement.write(target, std::apply(function, std::array{statement.read(inputs, dtype)...}));
  return target;
}

/// A number that must fit `dtype` in every call, or else raises as PyTorch does.
Number checked_for(Call& call, Number number, DType dtype);

/// An operand that PyTorch reads as a number if it is a 0-dim tensor. The call then fails unless it
/// fits an integer `dtype`, where converting would wrap it.
Value as_item_of(Call& call, const Value& value, DType dtype);

/// An operand of which PyTorch first makes a tensor of `dtype`. A number must fit that, but may
/// overflow to infinity in a half type.
Value element_value(Call& call, std::string_view name, DType dtype);

/// An argument that fills elements of `dtype`: a number that fits, or a 0-dim tensor.
Value fill_value(Call& call, std::string_view name, DType dtype);

}  // namespace ridgeline::ops
