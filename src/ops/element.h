// Writing what an operator does to one element as ordinary C++ expressions.
#pragma once

#include <concepts>
#include <initializer_list>
#include <type_traits>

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
  /// Applies a primitive to this element and `others`.
  Element apply(Primitive primitive, std::initializer_list<Element> others = {}) const;

 private:
  friend class StatementBuilder;
  StatementBuilder* builder_;
  std::int32_t position_;
};

/// An element, or a constant that takes the dtype of the element beside it.
template <class T>
concept Term = std::same_as<T, Element> || std::is_arithmetic_v<T>;
template <class A, class B>
concept Terms = Term<A> && Term<B> && (std::same_as<A, Element> || std::same_as<B, Element>);

template <class A, class B>
  requires Terms<A, B>
std::pair<Element, Element> as_elements(A a, B b) {
  if constexpr (std::is_arithmetic_v<A>) {
    return {b.constant(a), b};
  } else if constexpr (std::is_arithmetic_v<B>) {
    return {a, a.constant(b)};
  } else {
    return {a, b};
  }
}

/// A primitive as a function: `apply<Primitive::exp>(x)`.
template <Primitive Which>
Element apply(Element a) {
  return a.apply(Which);
}
template <Primitive Which, class A, class B>
Element apply(A a, B b) {
  const auto [first, second] = as_elements(a, b);
  return first.apply(Which, {second});
}

// clang-format off
template <class A, Terms<A> B> Element operator+(A a, B b) { return apply<Primitive::add>(a, b); }
template <class A, Terms<A> B> Element operator-(A a, B b) { return apply<Primitive::subtract>(a, b); }
template <class A, Terms<A> B> Element operator*(A a, B b) { return apply<Primitive::multiply>(a, b); }
template <class A, Terms<A> B> Element operator/(A a, B b) { return apply<Primitive::divide>(a, b); }
template <class A, Terms<A> B> Element operator&(A a, B b) { return apply<Primitive::bit_and>(a, b); }
template <class A, Terms<A> B> Element operator|(A a, B b) { return apply<Primitive::bit_or>(a, b); }
template <class A, Terms<A> B> Element operator^(A a, B b) { return apply<Primitive::bit_xor>(a, b); }
template <class A, Terms<A> B> Element operator<(A a, B b) { return apply<Primitive::less>(a, b); }
template <class A, Terms<A> B> Element operator>(A a, B b) { return b < a; }
template <class A, Terms<A> B> Element operator<=(A a, B b) { return apply<Primitive::less_equal>(a, b); }
template <class A, Terms<A> B> Element operator>=(A a, B b) { return b <= a; }
template <class A, Terms<A> B> Element equal(A a, B b) { return apply<Primitive::equal>(a, b); }
template <class A, Terms<A> B> Element minimum(A a, B b) { return apply<Primitive::minimum>(a, b); }
template <class A, Terms<A> B> Element maximum(A a, B b) { return apply<Primitive::maximum>(a, b); }
// clang-format on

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
template <class A, Terms<A> B>
Element select(Element condition, A if_true, B if_false) {
  const auto [first, second] = as_elements(if_true, if_false);
  return condition.apply(Primitive::select, {first, second});
}

/// Builds one statement over the domain `sizes`, and appends it to a program.
class StatementBuilder {
 public:
  StatementBuilder(ir::Program& program, std::optional<std::int32_t> node, Ints sizes);
  StatementBuilder(const StatementBuilder&) = delete;

  /// A tensor that broadcasts to the domain, or a number, converted to `dtype`.
  Element read(const Value& operand, DType dtype);

  /// The draws of `seed`, in row-major order from position `skip` after the one in `offset_slot`.
  Element draws(std::int32_t seed_slot, std::int32_t offset_slot, std::uint64_t skip);

  /// An int64: the sum of each index times its stride.
  Element position(Ints strides);

  /// Converts `value` for `target`, which has the domain's shape. This ends the statement.
  void write(const TensorValue& target, Element value);

  /// Ends the statement by reducing its last dimension, along which `target` has size 1.
  void reduce(const TensorValue& target, Element value, Reduction reduction, ir::Reduced order);

 private:
  friend class Element;
  Element append(const ir::Instruction& instruction);
  std::size_t add_operand(ir::Access access);
  std::size_t add_word(ir::Word word);
  ir::Access access(const TensorValue& tensor) const;
  void finish(const TensorValue& target, const ir::Instruction& write);

  ir::Program& program_;
  ir::Statement statement_;
};

}  // namespace ridgeline::ops
