// Python types whose objects are called with no tuple or dict of arguments in between.
#pragma once

#include <Python.h>
#include <structmember.h>

#include <memory>

#include "calls/matching.h"
#include "types.h"

namespace ridgeline::python {

/// The `tp_descr_get` of a decorator's result. As a class's attribute it is a method, if its
/// `_is_method` says that its function would be one.
inline PyObject* bind_if_method(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return guarded([&] {
    const bool binds = instance != nullptr && instance != Py_None &&
                       nb::cast<bool>(nb::handle(self).attr("_is_method"));
    return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
  });
}

/// The type whose objects hold a `State`, and are called through `State::call(self, given)`.
template <class State>
class VectorcallType {
 public:
  /// Call once. `name` must stay alive.
  static nb::handle make(const char* name, unsigned long flags, Slots slots = {}) {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr}, {}};
    slots.insert(slots.end(), {slot(Py_tp_dealloc, deallocate),
                               slot(Py_tp_call, PyVectorcall_Call),
                               {Py_tp_members, members},
                               {}});
    PyType_Spec spec{name, sizeof(Object), 0,
                     static_cast<unsigned>(Py_TPFLAGS_HAVE_VECTORCALL | flags), slots.data()};
    type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
    return type;
  }

  /// Ends changes to the type, which lets the interpreter lower its uses.
  static void freeze() { type->tp_flags |= Py_TPFLAGS_IMMUTABLETYPE; }

  static nb::object create(State state, PyTypeObject* subtype = type) {
    // Python 3.11 does not pass this flag on to a class written in Python.
    if (subtype->tp_call == PyVectorcall_Call) subtype->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    nb::object self = checked(subtype->tp_alloc(subtype, 0));
    auto* const object = reinterpret_cast<Object*>(self.ptr());
    object->vectorcall = vectorcall;
    std::construct_at(&object->state, std::move(state));
    return self;
  }

  /// Throws TypeError for an object of another type.
  static State& of(nb::handle self) {
    if (!PyObject_TypeCheck(self.ptr(), type)) {
      fail<TypeError>("needs a {}, but was given {}", type->tp_name, class_name(self));
    }
    return reinterpret_cast<Object*>(self.ptr())->state;
  }

 private:
  struct Object {
    PyObject base;
    vectorcallfunc vectorcall;
    State state;
  };

  static PyObject* vectorcall(PyObject* self, PyObject* const* objects, std::size_t count,
                              PyObject* names) {
    const CallArguments given{objects, static_cast<std::size_t>(PyVectorcall_NARGS(count)), names};
    return guarded(
        [&] { return reinterpret_cast<Object*>(self)->state.call(self, given).release().ptr(); });
  }

  static void deallocate(PyObject* self) {
    PyTypeObject* const actual = Py_TYPE(self);
    std::destroy_at(&reinterpret_cast<Object*>(self)->state);
    actual->tp_free(self);
    Py_DECREF(actual);
  }

  static inline PyTypeObject* type = nullptr;
};

}  // namespace ridgeline::python
