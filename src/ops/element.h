// Writing what an operator does to one element as ordinary C++ expressions.
#pragma once

#include <initializer_list>
#include <variant>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

class StatementBuilder;

/// One element's value in the statement that is being built.
class Element {
 public:
  Element(StatementBuilder& builder, std::int32_t position)
      : builder_(&builder), position_(position) {}

  DType dtype() const;
  bool is_real() const { return is_floating_point(dtype()); }
  Element to(DType dtype) const;
  /// A constant of this element's dtype.
  Element constant(Scalar value) const;
  /// This integer, with a check that makes the call fail where it is 0.
  Element nonzero() const;
  /// This int64, with a check that makes the call fail unless it is in [low, size).
  Element checked_index(std::int64_t low, std::int64_t size,
                        core::Fault fault = core::Fault::index) const;
  /// Applies a primitive to this element and `others`.
  Element apply(Primitive primitive, std::initializer_list<Element> others = {}) const;

 private:
  friend class StatementBuilder;
  StatementBuilder* builder_;
  std::int32_t position_;
};

/// An element, or a constant that takes the dtype of the element beside it.
struct Term : std::variant<Scalar, Element> {
  using variant::variant;

  Element beside(const Term& other) const {
    const Scalar* const constant = std::get_if<Scalar>(this);
    return constant ? std::get<Element>(other).constant(*constant) : std::get<Element>(*this);
  }
};

/// A primitive of two terms, of which at least one is an element.
inline Element apply(Primitive primitive, Term a, Term b) {
  return a.beside(b).apply(primitive, {b.beside(a)});
}
inline Element operator+(Term a, Term b) { return apply(Primitive::add, a, b); }
inline Element operator-(Term a, Term b) { return apply(Primitive::subtract, a, b); }
inline Element operator*(Term a, Term b) { return apply(Primitive::multiply, a, b); }
inline Element operator/(Term a, Term b) { return apply(Primitive::divide, a, b); }
inline Element operator&(Term a, Term b) { return apply(Primitive::bit_and, a, b); }
inline Element operator|(Term a, Term b) { return apply(Primitive::bit_or, a, b); }
inline Element operator^(Term a, Term b) { return apply(Primitive::bit_xor, a, b); }
inline Element operator<(Term a, Term b) { return apply(Primitive::less, a, b); }
inline Element operator>(Term a, Term b) { return b < a; }
inline Element operator<=(Term a, Term b) { return apply(Primitive::less_equal, a, b); }
inline Element operator>=(Term a, Term b) { return b <= a; }
inline Element equal(Term a, Term b) { return apply(Primitive::equal, a, b); }
inline Element minimum(Term a, Term b) { return apply(Primitive::minimum, a, b); }
inline Element maximum(Term a, Term b) { return apply(Primitive::maximum, a, b); }

inline Element operator-(Element a) { return a.apply(Primitive::negate); }
/// Of a bool.
inline Element operator!(Element a) { return a ^ true; }
inline Element abs(Element a) { return a.apply(Primitive::abs); }
inline Element sqrt(Element a) { return a.apply(Primitive::sqrt); }
inline Element exp(Element a) { return a.apply(Primitive::exp); }
inline Element log(Element a) { return a.apply(Primitive::log); }
inline Element log1p(Element a) { return a.apply(Primitive::log1p); }
inline Element is_nan(Element a) { return !equal(a, a); }
inline Element multiply_add(Element a, Element b, Element c) {
  return a.apply(Primitive::multiply_add, {b, c});
}
inline Element select(Element condition, Term if_true, Term if_false) {
  return condition.apply(Primitive::select, {if_true.beside(if_false), if_false.beside(if_true)});
}

/// A tensor with one more dimension, whose index the statement computes.
struct IndexedTensor {
  TensorValue first;  ///< at index 0; it broadcasts to the domain
  std::int64_t size;  ///< at least 1
  std::int64_t stride;
};

/// Builds one statement over the domain `sizes`, and appends it to a program.
class StatementBuilder {
 public:
  StatementBuilder(ir::Program& program, std::optional<std::int32_t> node, Ints sizes);
  StatementBuilder(const StatementBuilder&) = delete;

  /// A tensor that broadcasts to the domain, or a number, converted to `dtype`.
  Element read(const Value& operand, DType dtype);

  /// `index` is an int64. One that is out of range counts as the last.
  Element gather(const IndexedTensor& source, Element index);
  /// The merge of `value` so far along the last dimension.
  Element scan(Element value, Reduction reduction);
  /// The draws of `seed`, in row-major order from position `skip` after the one in `offset_slot`.
  Element draws(std::int32_t seed_slot, std::int32_t offset_slot, std::uint64_t skip);

  /// An int64: the sum of `start`, `first`, and each index times its stride.
  Element position(Ints strides, std::int64_t first = 0, Number start = {0});
  Element index_along(std::int64_t dim);

  /// Converts `value` for `target`, which has the domain's shape. This ends the statement.
  void write(const TensorValue& target, Element value);

  /// Ends the statement by reducing its last dimension, along which `target` has size 1.
  void reduce(const TensorValue& target, Element value, Reduction reduction, ir::Reduced order);
  /// Ends the statement by writing or merging `value` at `index`, in order along the last
  /// dimension. There `target` has size 1. An index out of range writes nothing. A merge is
  /// computed in the dtype of `value`.
  void scatter(const IndexedTensor& target, Element index, Element value,
               std::optional<Reduction> reduction);

 private:
  friend class Element;
  Element append(const ir::Instruction& instruction);
  std::size_t add_operand(ir::Access access);
  std::size_t add_word(ir::Word word);
  ir::Access access(const TensorValue& tensor) const;
  ir::Access access(const IndexedTensor& tensor) const;
  void finish(ir::Access target, const ir::Instruction& write);

  ir::Program& program_;
  ir::Statement statement_;
};

}  // namespace ridgeline::ops
