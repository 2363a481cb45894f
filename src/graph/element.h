// Writing what an operator does to one element as ordinary C++ expressions.
#pragma once

#include <initializer_list>

#include "graph/value.h"

namespace ridgeline::graph {

class StatementBuilder;

/// One element's value in the statement that is being built.
class Element {
 public:
  Element(StatementBuilder& builder, std::int32_t position)
      : builder_(&builder), position_(position) {}

  DType dtype() const;
  Element to(DType dtype) const;
  /// A constant of this element's dtype.
  Element constant(Scalar value) const;
  /// Applies a primitive to this element and `others`.
  Element apply(Primitive primitive, DType dtype, std::initializer_list<Element> others) const;

 private:
  friend class StatementBuilder;
  StatementBuilder* builder_;
  std::int32_t position_;
};

inline Element operator+(Element a, Element b) { return a.apply(Primitive::add, a.dtype(), {b}); }
inline Element operator-(Element a, Element b) {
  return a.apply(Primitive::subtract, a.dtype(), {b});
}
inline Element operator*(Element a, Element b) {
  return a.apply(Primitive::multiply, a.dtype(), {b});
}
inline Element operator/(Element a, Element b) {
  return a.apply(Primitive::divide, a.dtype(), {b});
}
inline Element operator-(Element a) { return a.apply(Primitive::negate, a.dtype(), {}); }
inline Element operator<(Element a, Element b) {
  return a.apply(Primitive::less, DType::bool_, {b});
}
inline Element multiply_add(Element a, Element b, Element c) {
  return a.apply(Primitive::multiply_add, a.dtype(), {b, c});
}
inline Element select(Element condition, Element if_true, Element if_false) {
  return condition.apply(Primitive::select, if_true.dtype(), {if_true, if_false});
}

/// Builds one statement over the domain `sizes`, and appends it to a trace.
class StatementBuilder {
 public:
  StatementBuilder(Trace& trace, std::int32_t node, Ints sizes);
  StatementBuilder(const StatementBuilder&) = delete;

  /// A tensor that broadcasts to the domain, or a number, converted to `dtype`.
  Element read(const Value& operand, DType dtype);

  /// The draws of `seed`, in row-major order from position `skip` after the one in `offset_slot`.
  Element draws(std::int32_t seed_slot, std::int32_t offset_slot, std::uint64_t skip);

  /// Converts `value` for `target`, which has the domain's shape. This ends the statement.
  void write(const TensorValue& target, Element value);

 private:
  friend class Element;
  Element append(const Instruction& instruction);
  Access access(const TensorValue& tensor) const;

  Trace& trace_;
  Statement statement_;
};

}  // namespace ridgeline::graph
