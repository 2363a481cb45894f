// Python's arithmetic and comparison syntax, as operators of the table.

#include <nanobind/stl/string_view.h>

#include <array>
#include <utility>

#include "calls/eager.h"
#include "module.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

struct Syntax {
  std::string_view stem;  ///< of the special method's name
  std::string_view op;
  int slot = 0;  ///< none for a comparison, since they all share one
  int in_place_slot = 0;
};

/// The comparisons come first, in the order of Py_LT to Py_GE.
constexpr Syntax table[] = {
    {"lt", "lt"},
    {"le", "le"},
    {"eq", "eq"},
    {"ne", "ne"},
    {"gt", "gt"},
    {"ge", "ge"},
    {"add", "add", Py_nb_add, Py_nb_inplace_add},
    {"sub", "sub", Py_nb_subtract, Py_nb_inplace_subtract},
    {"mul", "mul", Py_nb_multiply, Py_nb_inplace_multiply},
    {"truediv", "div", Py_nb_true_divide, Py_nb_inplace_true_divide},
    {"floordiv", "floor_divide", Py_nb_floor_divide, Py_nb_inplace_floor_divide},
    {"mod", "remainder", Py_nb_remainder, Py_nb_inplace_remainder},
    {"pow", "pow", Py_nb_power, Py_nb_inplace_power},
    {"and", "bitwise_and", Py_nb_and, Py_nb_inplace_and},
    {"or", "bitwise_or", Py_nb_or, Py_nb_inplace_or},
    {"xor", "bitwise_xor", Py_nb_xor, Py_nb_inplace_xor},
    {"lshift", "bitwise_left_shift", Py_nb_lshift, Py_nb_inplace_lshift},
    {"rshift", "bitwise_right_shift", Py_nb_rshift, Py_nb_inplace_rshift},
    {"neg", "neg", Py_nb_negative},
    {"pos", "positive", Py_nb_positive},
    {"abs", "abs", Py_nb_absolute},
    {"invert", "bitwise_not", Py_nb_invert}};

/// For each entry of the table, its operator and then the in-place form.
const OverloadSet* operators[std::size(table)][2];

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
  return apply(operators[Index][InPlace], left, right);
}

template <std::size_t Index, bool InPlace>
PyObject* power_slot(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? binary_slot<Index, InPlace>(left, right)
                            : Py_NewRef(Py_NotImplemented);
}

template <std::size_t Index>
PyObject* unary_slot(PyObject* self) {
  return guarded([&] { return call_operator(*operators[Index][0], {&self, 1}).release().ptr(); });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  return apply(operators[relation][0], self, other);
}

template <std::size_t Index>
void add_syntax(nb::module_& module, Slots& slots) {
  const auto& [stem, op, id, in_place_id] = table[Index];
  const char* const group = in_place_id != 0 ? "binary_syntax"
                            : id != 0        ? "unary_syntax"
                                             : "comparison_syntax";
  module.attr("__dict__")
      .attr("setdefault")(group, nb::list())
      .attr("append")(nb::make_tuple(stem, op));
  operators[Index][0] = &ops::overloads_of(op, Style::function);
  operators[Index][1] = ops::find_overloads(fmt::format("{}_", op), Style::function);
  if (id == Py_nb_power) {
    slots.insert(slots.end(),
                 {slot(id, power_slot<Index, false>), slot(in_place_id, power_slot<Index, true>)});
  } else if (in_place_id != 0) {
    slots.insert(slots.end(), {slot(id, binary_slot<Index, false>),
                               slot(in_place_id, binary_slot<Index, true>)});
  } else if (id != 0) {
    slots.push_back(slot(id, unary_slot<Index>));
  }
}

}  // namespace

Slots arithmetic_slots(nb::module_& module) {
  Slots slots{slot(Py_tp_richcompare, compare)};
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (add_syntax<Index>(module, slots), ...);
  }(std::make_index_sequence<std::size(table)>());
  return slots;
}

}  // namespace ridgeline::python
