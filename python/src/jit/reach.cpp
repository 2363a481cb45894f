#include "jit/reach.h"

#include "jit/support.h"

namespace ridgeline::python::jit {
namespace {

bool is_leaf(PyObject* object) {
  if (PyType_Check(object))
    return PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object), Py_TPFLAGS_IMMUTABLETYPE);
  if (PyModule_Check(object)) return support().harmless.contains(object);
  if (PyFunction_Check(object)) {
    PyObject* const dict = reinterpret_cast<PyFunctionObject*>(object)->func_dict;
    return dict == nullptr || PyDict_GET_SIZE(dict) == 0;
  }
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyUnicode_CheckExact(object) ||
         PyBytes_CheckExact(object) || object == Py_None || PyRange_Check(object) ||
         PyArray_DescrCheck(object) || PyCFunction_Check(object) || is_stand_in(object) ||
         support().harmless_types.contains(reinterpret_cast<PyObject*>(Py_TYPE(object))) ||
         (PyArray_IsScalar(object, Generic) && !PyArray_IsScalar(object, Void));
}

bool is_container(PyObject* object) {
  return PyTuple_CheckExact(object) || PyList_CheckExact(object) || PyDict_CheckExact(object) ||
         PyCell_Check(object) || PyMethod_Check(object);
}

bool has_operators(const PyTypeObject& type) {
  const PyNumberMethods* const number = type.tp_as_number;
  return type.tp_getattro != PyObject_GenericGetAttr || type.tp_iter != nullptr ||
         (type.tp_as_mapping != nullptr && (type.tp_as_mapping->mp_subscript != nullptr ||
                                            type.tp_as_mapping->mp_ass_subscript != nullptr)) ||
         (number != nullptr && (number->nb_add != nullptr || number->nb_inplace_add != nullptr ||
                                number->nb_multiply != nullptr));
}

/// Whether NumPy can ask it for an array, or hand it a call.
bool acts_as_array(PyTypeObject* type) {
  static const std::array names{PyUnicode_InternFromString("__array__"),
                                PyUnicode_InternFromString("__array_ufunc__"),
                                PyUnicode_InternFromString("__array_function__")};
  return std::ranges::any_of(names, [&](PyObject* it) { return _PyType_Lookup(type, it); });
}

/// Whether it has memory or arrays that no search can see. Asking where they are could change it.
bool is_opaque(PyObject* object) {
  static const nb::handle dlpack = PyUnicode_InternFromString("__dlpack__");
  static const nb::handle interface = PyUnicode_InternFromString("__array_interface__");
  if (PyArray_Check(object)) return false;
  PyTypeObject* const type = Py_TYPE(object);
  return PyObject_CheckBuffer(object) != 0 || _PyType_Lookup(type, dlpack.ptr()) != nullptr ||
         _PyType_Lookup(type, interface.ptr()) != nullptr ||
         (PyObject_IS_GC(object) == 0 && type->tp_iter != nullptr);
}

bool is_method(PyObject* member) {
  return PyFunction_Check(member) || Py_IS_TYPE(member, &PyMethodDescr_Type) ||
         Py_IS_TYPE(member, &PyStaticMethod_Type) || Py_IS_TYPE(member, &PyClassMethod_Type);
}

}  // namespace

Reach::Reach(std::span<PyObject* const> views, std::span<PyObject* const> attributes,
             std::int64_t most_objects)
    : views_(views), attributes_(attributes), most_objects_(most_objects) {}

bool Reach::finds_from(nb::handle object) {
  add(object.ptr(), false);
  return finds();
}

bool Reach::finds_in(nb::handle dict, std::span<PyObject* const> names) {
  add_named(dict.ptr(), names);
  return finds();
}

void Reach::add(PyObject* object, bool is_whole) {
  has_found_ |= ++count_ > most_objects_;
  if (has_found_ || is_leaf(object)) return;

  if (PyArray_Check(object)) {
    const auto overlaps = [&](PyObject* it) {
      return overlap(addresses_of(it), addresses_of(object));
    };
    has_found_ = std::ranges::any_of(views_, overlaps);
    has_found_ |= PyDataType_REFCHK(fields(object).descr);  // Its items may be arrays.
    if (is_plain(object)) return;
  }
  if (seen_.insert(reinterpret_cast<std::uintptr_t>(object) + is_whole).second)
    open_.push_back({nb::borrow(object), is_whole});
}

bool Reach::pay_for(std::span<PyObject* const> names) {
  constexpr std::int64_t lookups_per_object = 4;
  count_ += std::ssize(names) / lookups_per_object;
  has_found_ |= count_ > most_objects_;
  return !has_found_;
}

void Reach::add_named(PyObject* dict, std::span<PyObject* const> names) {
  if (!pay_for(names)) return;
  for (PyObject* const name : names) {
    if (PyObject* const value = PyDict_GetItemWithError(dict, name)) add(value, false);
  }
}

void Reach::add_referents(PyObject* object, bool is_whole) {
  if (PyObject_IS_GC(object) == 0) return;
  std::pair<Reach*, bool> search(this, is_whole);
  const auto visit = [](PyObject* referent, void* context) {
    const auto [self, is_whole] = *static_cast<std::pair<Reach*, bool>*>(context);
    if (!PyType_Check(referent) || !is_whole) self->add(referent, is_whole);
    return +self->has_found_;
  };
  Py_TYPE(object)->tp_traverse(object, visit, &search);
}

/// False if one of them runs code.
bool Reach::add_attributes(PyObject* object) {
  PyTypeObject* const type = Py_TYPE(object);
  if (!pay_for(attributes_)) return true;
  for (PyObject* const name : attributes_) {
    PyObject* const member = _PyType_Lookup(type, name);
    if (member == nullptr || is_method(member)) continue;
    if (Py_IS_TYPE(member, &PyMemberDescr_Type)) {
      const nb::object value = nb::getattr(object, name, nb::none());
      add(value.ptr(), false);
    } else if (Py_TYPE(member)->tp_descr_get != nullptr) {
      return false;
    } else {
      add(member, false);
    }
  }
  if (type->tp_dictoffset != 0)
    add_named(checked(PyObject_GenericGetDict(object, nullptr)).ptr(), attributes_);
  return true;
}

bool Reach::finds() {
  while (!has_found_ && !open_.empty()) {
    const auto [found, is_whole] = std::move(open_.back());
    open_.pop_back();
    PyObject* const object = found.ptr();
    PyTypeObject* const type = Py_TYPE(object);
    if (is_container(object)) {
      add_referents(object, is_whole);
    } else if (PyModule_Check(object)) {
      add_named(PyModule_GetDict(object), attributes_);
    } else if (PyType_Check(object)) {
      if (!pay_for(attributes_)) break;
      for (PyObject* const name : attributes_) {
        if (PyObject* const member = _PyType_Lookup(reinterpret_cast<PyTypeObject*>(object), name))
          add(member, false);
      }
    } else if (PyFunction_Check(object)) {
      // Its own variables are searched when it is called.
      add_named(reinterpret_cast<PyFunctionObject*>(object)->func_dict, attributes_);
    } else if (PyWeakref_Check(object)) {
      PyObject* const referent = reinterpret_cast<PyWeakReference*>(object)->wr_object;
      if (Py_REFCNT(referent) > 0) add(referent, is_whole);
    } else if (is_opaque(object)) {
      has_found_ = true;
    } else if (is_whole || has_operators(*type) || acts_as_array(type) || !add_attributes(object)) {
      add_referents(object, true);
    }
  }
  return has_found_;
}

}  // namespace ridgeline::python::jit
