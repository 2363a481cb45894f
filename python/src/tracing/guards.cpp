#include "tracing/guards.h"

#include <algorithm>
#include <bit>

namespace ridgeline::python {

// Both are in the order of the enums of the same names in `_tracing/guards.py`.
enum class Guards::Load : std::uint8_t {
  constant,
  argument,
  again,
  item,
  element,
  attribute,
  class_attribute,
  call,
  apply,
  global,
  cell
};
enum class Guards::Check : std::uint8_t {
  nothing,
  missing,
  present,
  identical,
  equal,
  type,
  instance,
  length,
  same_as_step,
  input
};

namespace {

std::span<PyObject*> items_in(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

/// A load that raises finds nothing. Tracing again then meets the error at the user's own line.
nb::object or_missing(PyObject* result) {
  if (result == nullptr && PyErr_Occurred() != nullptr) [[unlikely]] {
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::steal(result);
}

}  // namespace

bool are_equal(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (PyFloat_Check(a.ptr())) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(a.ptr())) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(b.ptr()));
  }
  if (!PyTuple_Check(a.ptr())) return a.equal(b);
  return std::ranges::equal(items_in(a), items_in(b), are_equal);
}

Guards::Guards(nb::handle steps) {
  for (const nb::handle item : steps) {
    Step step{static_cast<Load>(nb::cast<int>(nb::int_(item[0]))),
              static_cast<Check>(nb::cast<int>(nb::int_(item[3]))), nb::cast<std::size_t>(item[1]),
              PyTuple_GetItem(item.ptr(), 2), PyTuple_GetItem(item.ptr(), 4)};
    if (step.load == Load::argument || step.load == Load::element) {
      step.position = nb::cast<Py_ssize_t>(step.key);
    }
    if (step.check == Check::length) step.length = nb::cast<Py_ssize_t>(step.expected);
    if (step.check == Check::same_as_step) step.other = nb::cast<std::size_t>(step.expected);
    for (std::size_t i = 0; step.check == Check::instance && i < steps_.size(); ++i) {
      if (steps_[i].check == Check::instance && steps_[i].expected.is(step.expected))
        step.other = i;
    }
    if (step.check == Check::identical || step.check == Check::equal)
      step.pinned = step.expected.ptr();
    only_pins_variables_ &= (step.load == Load::global || step.load == Load::cell) &&
                            (step.pinned != nullptr || step.check == Check::missing);
    if (step.check == Check::input) inputs_.push_back(steps_.size());
    steps_.push_back(step);
  }
}

[[gnu::always_inline]] inline nb::object Guards::load(const Step& step, const CallArguments& given,
                                                      const Objects& objects) {
  if (step.load == Load::global || step.load == Load::cell) return nb::borrow(variable_of(step));
  if (step.load == Load::constant) return nb::borrow(step.key);
  if (step.load == Load::argument) return nb::borrow(given.objects[step.position]);
  if (step.load == Load::call) return or_missing(PyObject_CallNoArgs(step.key.ptr()));
  PyObject* const source = objects[step.source].ptr();
  if (source == nullptr) return {};
  switch (step.load) {
    case Load::item:
      if (!PyDict_Check(source)) return {};
      return or_missing(Py_XNewRef(PyDict_GetItemWithError(source, step.key.ptr())));
    case Load::element:
      if (!PyList_Check(source) && !PyTuple_Check(source)) return {};
      if (step.position >= PySequence_Fast_GET_SIZE(source)) return {};
      return nb::borrow(items_in(source)[step.position]);
    case Load::attribute:
      return or_missing(PyObject_GetAttr(source, step.key.ptr()));
    case Load::class_attribute:
      if (!PyType_Check(source)) return {};
      return nb::borrow(_PyType_Lookup(reinterpret_cast<PyTypeObject*>(source), step.key.ptr()));
    case Load::apply:
      return or_missing(PyObject_CallOneArg(step.key.ptr(), source));
    default:
      return nb::borrow(source);
  }
}

[[gnu::always_inline]] inline bool Guards::passes(const Step& step, nb::handle object,
                                                  const Objects& objects) const {
  if (!object) return step.check == Check::missing || step.check == Check::nothing;
  switch (step.check) {
    case Check::missing:
      return false;
    case Check::identical:
      return object.is(step.expected);
    case Check::equal:
      return object.is(step.expected) || are_equal(object, step.expected);
    case Check::type:
    case Check::input:
      return object.type().is(step.expected);
    case Check::instance:
      for (auto other = step.other; other; other = steps_[*other].other) {
        if (object.is(objects[*other])) return false;
      }
      return object.type().is(step.expected);
    case Check::length:
      return PyObject_Length(object.ptr()) == step.length;
    case Check::same_as_step:
      return object.is(objects[step.other.value_or(0)]);
    default:
      return true;
  }
}

bool Guards::run(const CallArguments& given, Objects& objects) const {
  objects.resize(steps_.size());
  nb::object* object = objects.data();
  for (const Step& step : steps_) {
    *object = load(step, given, objects);
    if (!passes(step, *object++, objects)) return false;
  }
  return true;
}

}  // namespace ridgeline::python
