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
  same_as_guard,
  input
};

namespace {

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

Guards::Guards(nb::handle guards) {
  for (const nb::handle item : guards) {
    Guard guard{static_cast<Load>(nb::cast<int>(nb::int_(item[0]))),
                static_cast<Check>(nb::cast<int>(nb::int_(item[3]))),
                nb::cast<std::size_t>(item[1]), PyTuple_GetItem(item.ptr(), 2),
                PyTuple_GetItem(item.ptr(), 4)};
    if (guard.load == Load::argument || guard.load == Load::element) {
      guard.position = nb::cast<Py_ssize_t>(guard.key);
    }
    if (guard.check == Check::length) guard.length = nb::cast<Py_ssize_t>(guard.expected);
    if (guard.check == Check::same_as_guard) guard.other = nb::cast<std::size_t>(guard.expected);
    for (std::size_t i = 0; guard.check == Check::instance && i < guards_.size(); ++i) {
      if (guards_[i].check == Check::instance && guards_[i].expected.is(guard.expected))
        guard.other = i;
    }
    if (guard.check == Check::identical || guard.check == Check::equal)
      guard.pinned = guard.expected.ptr();
    only_pins_variables_ &= (guard.load == Load::global || guard.load == Load::cell) &&
                            (guard.pinned != nullptr || guard.check == Check::missing);
    if (guard.check == Check::input) inputs_.push_back(guards_.size());
    guards_.push_back(guard);
  }
}

inline nb::object Guards::load(const Guard& guard, const CallArguments& given,
                               const Objects& objects) {
  if (guard.load == Load::global || guard.load == Load::cell) return nb::borrow(variable_of(guard));
  if (guard.load == Load::constant) return nb::borrow(guard.key);
  if (guard.load == Load::argument) return nb::borrow(given.objects[guard.position]);
  if (guard.load == Load::call) return or_missing(PyObject_CallNoArgs(guard.key.ptr()));
  PyObject* const source = objects[guard.source].ptr();
  if (source == nullptr) return {};
  switch (guard.load) {
    case Load::item:
      if (!PyDict_Check(source)) return {};
      return or_missing(Py_XNewRef(PyDict_GetItemWithError(source, guard.key.ptr())));
    case Load::element:
      if (!PyList_Check(source) && !PyTuple_Check(source)) return {};
      if (guard.position >= PySequence_Fast_GET_SIZE(source)) return {};
      return nb::borrow(items_in(source)[guard.position]);
    case Load::attribute:
      return or_missing(PyObject_GetAttr(source, guard.key.ptr()));
    case Load::class_attribute:
      if (!PyType_Check(source)) return {};
      return nb::borrow(_PyType_Lookup(reinterpret_cast<PyTypeObject*>(source), guard.key.ptr()));
    case Load::apply:
      return or_missing(PyObject_CallOneArg(guard.key.ptr(), source));
    default:
      return nb::borrow(source);
  }
}

inline bool Guards::passes(const Guard& guard, nb::handle object, const Objects& objects) const {
  if (!object) return guard.check == Check::missing || guard.check == Check::nothing;
  switch (guard.check) {
    case Check::missing:
      return false;
    case Check::identical:
      return object.is(guard.expected);
    case Check::equal:
      return object.is(guard.expected) || are_equal(object, guard.expected);
    case Check::type:
    case Check::input:
      return object.type().is(guard.expected);
    case Check::instance:
      for (auto other = guard.other; other; other = guards_[*other].other) {
        if (object.is(objects[*other])) return false;
      }
      return object.type().is(guard.expected);
    case Check::length:
      return PyObject_Length(object.ptr()) == guard.length;
    case Check::same_as_guard:
      return object.is(objects[guard.other.value_or(0)]);
    default:
      return true;
  }
}

[[gnu::flatten]] bool Guards::run(const CallArguments& given, Objects& objects) const {
  objects.resize(guards_.size());
  nb::object* object = objects.data();
  for (const Guard& guard : guards_) {
    *object = load(guard, given, objects);
    if (passes(guard, *object++, objects)) continue;
    objects.resize(object - objects.data());
    return false;
  }
  return true;
}

}  // namespace ridgeline::python
