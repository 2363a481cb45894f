// Python's arithmetic and comparison syntax, as operators of the table.

#include <nanobind/stl/string_view.h>

#include <array>
#include <utility>

#include "calls/eager.h"
#include "tensor/protocols.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

struct Syntax {
  std::string_view stem;  ///< of the special method's name
  std::string_view op;
  int slot = 0;
  int in_place_slot = 0;
};

constexpr std::array binary = {
    Syntax{"add", "add", Py_nb_add, Py_nb_inplace_add},
    Syntax{"sub", "sub", Py_nb_subtract, Py_nb_inplace_subtract},
    Syntax{"mul", "mul", Py_nb_multiply, Py_nb_inplace_multiply},
    Syntax{"truediv", "div", Py_nb_true_divide, Py_nb_inplace_true_divide},
    Syntax{"floordiv", "floor_divide", Py_nb_floor_divide, Py_nb_inplace_floor_divide},
    Syntax{"mod", "remainder", Py_nb_remainder, Py_nb_inplace_remainder},
    Syntax{"pow", "pow", Py_nb_power, Py_nb_inplace_power},
    Syntax{"and", "bitwise_and", Py_nb_and, Py_nb_inplace_and},
    Syntax{"or", "bitwise_or", Py_nb_or, Py_nb_inplace_or},
    Syntax{"xor", "bitwise_xor", Py_nb_xor, Py_nb_inplace_xor},
    Syntax{"lshift", "bitwise_left_shift", Py_nb_lshift, Py_nb_inplace_lshift},
    Syntax{"rshift", "bitwise_right_shift", Py_nb_rshift, Py_nb_inplace_rshift}};

constexpr std::array unary = {
    Syntax{"neg", "neg", Py_nb_negative}, Syntax{"pos", "positive", Py_nb_positive},
    Syntax{"abs", "abs", Py_nb_absolute}, Syntax{"invert", "bitwise_not", Py_nb_invert}};

/// In the order of Py_LT to Py_GE.
constexpr std::array comparisons = {Syntax{"lt", "lt"}, Syntax{"le", "le"}, Syntax{"eq", "eq"},
                                    Syntax{"ne", "ne"}, Syntax{"gt", "gt"}, Syntax{"ge", "ge"}};

std::array<const OverloadSet*, binary.size()> binary_operators;
std::array<const OverloadSet*, binary.size()> in_place_operators;
std::array<const OverloadSet*, unary.size()> unary_operators;
std::array<const OverloadSet*, comparisons.size()> comparison_operators;

/// One of the two is a Tensor. Other objects get their own turn, through NotImplemented.
PyObject* apply(const OverloadSet* op, PyObject* left, PyObject* right) {
  return guarded([&] {
    const nb::handle other = is_tensor(left) ? right : left;
    const bool is_operand = (is_tracing() && nb::hasattr(other.type(), "_traced")) ||
                            (kinds_of(other) & (kinds::tensor | kinds::number)) != 0;
    if (!is_operand) return Py_NewRef(Py_NotImplemented);
    const std::array objects{left, right};
    return call_operator(*op, {objects.data(), objects.size()}).release().ptr();
  });
}

template <std::size_t Index, bool InPlace>
PyObject* binary_slot(PyObject* left, PyObject* right) {
  const auto& operators = InPlace ? in_place_operators : binary_operators;
  return apply(operators[Index], left, right);
}

template <std::size_t Index, bool InPlace>
PyObject* power_slot(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? binary_slot<Index, InPlace>(left, right)
                            : Py_NewRef(Py_NotImplemented);
}

template <std::size_t Index>
PyObject* unary_slot(PyObject* self) {
  return guarded(
      [&] { return call_operator(*unary_operators[Index], {&self, 1}).release().ptr(); });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  return apply(comparison_operators[relation], self, other);
}

/// Finds the operator, and notes the syntax in `listed`.
const OverloadSet* look_up(const Syntax& syntax, nb::list& listed) {
  listed.append(nb::make_tuple(syntax.stem, syntax.op));
  return &ops::overloads_of(syntax.op, Style::function);
}

template <std::size_t Index>
void add_binary(Slots& slots, nb::list& listed) {
  constexpr Syntax syntax = binary[Index];
  binary_operators[Index] = look_up(syntax, listed);
  in_place_operators[Index] = &ops::overloads_of(fmt::format("{}_", syntax.op), Style::function);
  if constexpr (syntax.slot == Py_nb_power) {
    slots.push_back(slot(syntax.slot, power_slot<Index, false>));
    slots.push_back(slot(syntax.in_place_slot, power_slot<Index, true>));
  } else {
    slots.push_back(slot(syntax.slot, binary_slot<Index, false>));
    slots.push_back(slot(syntax.in_place_slot, binary_slot<Index, true>));
  }
}

template <std::size_t Index>
void add_unary(Slots& slots, nb::list& listed) {
  unary_operators[Index] = look_up(unary[Index], listed);
  slots.push_back(slot(unary[Index].slot, unary_slot<Index>));
}

}  // namespace

Slots arithmetic_slots(nb::module_& module) {
  Slots slots{slot(Py_tp_richcompare, compare)};
  nb::list binary_syntax;
  nb::list unary_syntax;
  nb::list comparison_syntax;
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (add_binary<Index>(slots, binary_syntax), ...);
  }(std::make_index_sequence<binary.size()>());
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (add_unary<Index>(slots, unary_syntax), ...);
  }(std::make_index_sequence<unary.size()>());
  for (std::size_t i = 0; i < comparisons.size(); ++i) {
    comparison_operators[i] = look_up(comparisons[i], comparison_syntax);
  }
  module.attr("binary_syntax") = binary_syntax;
  module.attr("unary_syntax") = unary_syntax;
  module.attr("comparison_syntax") = comparison_syntax;
  return slots;
}

}  // namespace ridgeline::python
