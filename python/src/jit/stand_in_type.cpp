#include "jit/stand_in_type.h"

#include <opcode.h>

#include <array>

#include "calls/vectorcall.h"
#include "jit/session.h"
#include "jit/support.h"

namespace ridgeline::python::jit {

PyTypeObject stand_in_type{};

namespace {

/// What a slot does is the function of that name, so each has a twin for a plain array.
template <std::size_t Size>
struct Name {
  constexpr Name(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size];
};

template <Name Function>
nb::handle function_named() {
  static nb::handle function;
  if (!function) {
    const nb::object operators = nb::module_::import_("operator");
    const nb::object module =
        nb::hasattr(operators, Function.text) ? operators : nb::module_::import_("builtins");
    function = nb::object(module.attr(Function.text)).release();
  }
  return function;
}

template <Name Function, Effect Does>
nb::object call_on(std::initializer_list<PyObject*> operands, bool is_for_one_element = false) {
  const auto* const self = std::ranges::find_if(operands, is_stand_in);
  return apply(self != operands.end() ? *self : *operands.begin(),
               {function_named<Function>(),
                {operands.begin(), operands.size()},
                Does,
                {},
                is_for_one_element});
}

template <Name Function, Effect Does = Effect::elementwise>
PyObject* unary(PyObject* self) {
  return guarded([&] { return call_on<Function, Does>({self}).release().ptr(); });
}

template <Name Function, Effect Does = Effect::elementwise>
PyObject* binary(PyObject* left, PyObject* right) {
  return guarded([&] { return call_on<Function, Does>({left, right}).release().ptr(); });
}

template <Name Function>
constexpr binaryfunc in_place = binary<Function, Effect::unknown>;

/// An ndarray takes no modulus either.
template <Name Function, Effect Does>
PyObject* power(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? binary<Function, Does>(left, right) : Py_NewRef(Py_NotImplemented);
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  constexpr binaryfunc relations[] = {binary<"lt">, binary<"le">, binary<"eq">,
                                      binary<"ne">, binary<"gt">, binary<"ge">};
  return relations[relation](self, other);
}

int truth(PyObject* self) {
  return guarded([&] { return +call_on<"truth", Effect::reads>({self}).is(Py_True); });
}

/// For `integers[0] = array`, NumPy turns the TypeError into a ValueError only if it sees an
/// ndarray.
PyObject* to_int(PyObject* self) {
  return guarded([&] {
    try {
      return call_on<"int", Effect::reads>({self}).release().ptr();
    } catch (const nb::python_error& error) {
      PyFrameObject* const frame = PyEval_GetFrame();
      if (frame == nullptr || !error.matches(PyExc_TypeError)) throw;
      const nb::object code = nb::handle(reinterpret_cast<PyObject*>(frame)).attr("f_code");
      if (nb::cast<int>(code.attr("co_code")[PyFrame_GetLasti(frame)]) != STORE_SUBSCR) throw;
      fail<ValueError>("setting an array element with a sequence.");
    }
  });
}

int contains(PyObject* self, PyObject* item) {
  return guarded([&] { return +call_on<"contains", Effect::reads>({self, item}).is(Py_True); });
}

enum class Selection : std::uint8_t { view, element, other };

/// What NumPy takes for this index.
Selection selection_of(nb::handle array, PyObject* index) {
  const std::span<PyObject*> items =
      PyTuple_CheckExact(index) ? items_in(index) : std::span(&index, 1);
  const auto is_int = [](PyObject* it) {
    return PyLong_CheckExact(it) || PyArray_IsScalar(it, Integer);
  };
  const auto is_bound = [&](PyObject* it) { return it == Py_None || is_int(it); };
  const auto is_basic = [&](PyObject* it) {
    if (!PySlice_Check(it)) return it == Py_Ellipsis || is_bound(it);
    const auto* const slice = reinterpret_cast<PySliceObject*>(it);
    return is_bound(slice->start) && is_bound(slice->stop) && is_bound(slice->step);
  };
  if (std::ssize(items) == fields(array).nd && std::ranges::all_of(items, is_int))
    return Selection::element;
  return std::ranges::all_of(items, is_basic) ? Selection::view : Selection::other;
}

PyObject* get_item(PyObject* self, PyObject* index) {
  const Selection selection = selection_of(self, index);
  if (selection == Selection::view) return binary<"getitem", Effect::view>(self, index);
  return guarded([&] {
    return call_on<"getitem", Effect::reads>({self, index}, selection == Selection::element)
        .release()
        .ptr();
  });
}

bool is_same_view(nb::handle a, nb::handle b) {
  return is_stand_in(a) && is_stand_in(b) && root_of(a) == root_of(b) &&
         fields(a).data == fields(b).data && has_same_layout(a, b);
}

/// Assigning to a view makes one recipe serve every slice.
int set_item(PyObject* self, PyObject* index, PyObject* value) {
  return guarded([&] {
    if (value == nullptr) {
      call_on<"delitem", Effect::unknown>({self, index});
    } else if (const Selection selection = selection_of(self, index);
               selection != Selection::view || (fields(self).flags & NPY_ARRAY_WRITEABLE) == 0) {
      call_on<"setitem", Effect::unknown>({self, index, value}, selection == Selection::element);
    } else if (const nb::object view = call_on<"getitem", Effect::view>({self, index});
               !is_same_view(view, value)) {  // `a[1:] += b` ends with such an assignment.
      call_on<"setitem", Effect::unknown>({view.ptr(), Py_Ellipsis, value});
    }
    return 0;
  });
}

PyObject* item_at(PyObject* self, Py_ssize_t position) {
  // Each iteration ends with this IndexError, which as a C++ exception would take ten microseconds.
  if (fields(self).nd > 0 && position >= shape_of(self)[0])
    return numpy::array_type->tp_as_sequence->sq_item(self, position);
  return guarded([&] { return get_item(self, nb::int_(position).ptr()); });
}

Py_ssize_t length(PyObject* self) { return numpy::array_type->tp_as_mapping->mp_length(self); }

PyObject* iterate(PyObject* self) { return numpy::array_type->tp_iter(self); }

/// One of ndarray's methods.
struct Method {
  nb::handle descriptor;
  Effect effect;

  nb::object call(nb::handle /*self*/, const CallArguments& given) const {
    const NumpyCall call{descriptor, given, effect};
    return given.positional > 0 ? apply(given.objects[0], call) : call.run();
  }
};
using MethodType = VectorcallType<Method>;

/// From the name of each attribute that needs no elements, to one of these or to its Method.
nb::handle attributes;
enum Attribute : std::uint8_t { layout, view };

PyObject* get_attribute(PyObject* self, PyObject* name) {
  return guarded([&] {
    PyObject* const known = PyDict_GetItemWithError(attributes.ptr(), name);
    if (!Session::of(self).is_in_watched_code()) {
      expose(self, "code that is not watched");
    } else if (known == nullptr) {
      if (PyObject_HasAttr(reinterpret_cast<PyObject*>(numpy::array_type), name) != 0)
        expose(self, PyUnicode_AsUTF8(name));
    } else if (!PyLong_Check(known)) {
      return PyMethod_New(known, self);
    } else if (PyLong_AsLong(known) == view) {
      return call_on<"getattr", Effect::view>({self, name}).release().ptr();
    }
    PyTypeObject* const type = Py_TYPE(self);
    reveal(self);
    PyObject* const value = PyObject_GetAttr(self, name);
    Py_SET_TYPE(self, type);
    return value;
  });
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  return guarded([&] {
    expose(self, "an assignment to an attribute");
    return PyObject_SetAttr(self, name, value);
  });
}

int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  return guarded([&] {
    expose(self, "a conversion to a plain array");
    return PyObject_GetBuffer(self, buffer, flags);
  });
}

void deallocate(PyObject* self) {
  Session::of(self).stand_ins().forget(self);
  reveal(self);
  numpy::array_type->tp_dealloc(self);
}

/// The arguments are the ufunc, the name of its method, and then those of the call.
PyObject* array_ufunc(PyObject* self, PyObject* const* objects, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    if (count < 2) fail<TypeError>("__array_ufunc__ needs a ufunc and the name of a method");
    NumpyCall call{
        objects[0], {objects + 2, static_cast<std::size_t>(count - 2), names}, Effect::unknown};
    if (utf8(objects[1]) != "__call__") {
      call.method = objects[1];
    } else if (call.arguments.keyword_count() == 0) {
      call.effect = call.function.attr("signature").is_none() ? Effect::elementwise : Effect::reads;
    }
    return apply(self, call).release().ptr();
  });
}

/// For one of NumPy's functions that is no ufunc.
Effect effect_of(PyObject* function, const CallArguments& given) {
  if (support().layout_functions.contains(function) && is_stand_in(given.objects[0]) &&
      std::ranges::count_if(given.all(), is_stand_in) == 1) {
    return Effect::view;
  }
  const bool has_plain_keywords =
      given.keyword_count() == 0 ||
      (given.keyword_count() == 1 && utf8(items_in(given.keywords)[0]) == "axis");
  return support().reading_functions.contains(function) && given.positional <= 2 &&
                 has_plain_keywords
             ? Effect::reads
             : Effect::unknown;
}

/// The arguments are the function, the types that take part, and the call's tuple and dict.
PyObject* array_function(PyObject* self, PyObject* given) {
  PyObject* function = nullptr;
  PyObject* types = nullptr;
  PyObject* positional = nullptr;
  PyObject* keywords = nullptr;
  if (PyArg_ParseTuple(given, "OOO!O!", &function, &types, &PyTuple_Type, &positional, &PyDict_Type,
                       &keywords) == 0) {
    return nullptr;
  }
  return guarded([&] {
    const std::span<PyObject*> items = items_in(positional);
    Few<PyObject*, 8> objects(items.begin(), items.end());
    for (const auto [name, value] : nb::borrow<nb::dict>(keywords)) objects.push_back(value.ptr());
    const nb::object names = checked(PySequence_Tuple(keywords));
    const CallArguments arguments{objects.data(), items.size(),
                                  objects.size() > items.size() ? names.ptr() : nullptr};
    return apply(self, {function, arguments, effect_of(function, arguments)}).release().ptr();
  });
}

PyObject* format(PyObject* self, PyObject* spec) {
  return binary<"format", Effect::reads>(self, spec);
}

nb::handle method_type;

void load_attributes() {
  nb::dict known;
  for (const char* name :
       {"__class__", "shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "device"})
    known[name] = +layout;
  for (const char* name : {"T", "mT", "real"}) known[name] = +view;
  // It has the name and the documentation of ndarray's own.
  const auto forward = [](PyObject* self, PyObject* name) {
    return PyObject_GetAttr(MethodType::of(self).descriptor.ptr(), name);
  };
  method_type = MethodType::make("ridgeline._C.ArrayMethod", Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                 {slot(Py_tp_getattro, +forward)});
  for (const auto [key, member] : nb::borrow<nb::dict>(numpy::array_type->tp_dict)) {
    const std::string_view name = utf8(key);
    // These two change the array itself, as an assignment to an attribute does.
    const bool is_special = name.starts_with('_') || name == "resize" || name == "setflags";
    if (name == "__array_namespace__") {
      known[key] = MethodType::create({member, Effect::view});
    } else if (Py_IS_TYPE(member.ptr(), &PyMethodDescr_Type) && !is_special) {
      known[key] = MethodType::create({member, Effect::unknown});
    }
  }
  attributes = known.release();
}

}  // namespace

void load_stand_in_type() {
  if (attributes) return;
  load_attributes();
  static PyNumberMethods number{};
  number.nb_add = binary<"add">;
  number.nb_subtract = binary<"sub">;
  number.nb_multiply = binary<"mul">;
  number.nb_true_divide = binary<"truediv">;
  number.nb_floor_divide = binary<"floordiv">;
  number.nb_remainder = binary<"mod">;
  number.nb_divmod = binary<"divmod">;
  number.nb_power = power<"pow", Effect::elementwise>;
  number.nb_and = binary<"and_">;
  number.nb_or = binary<"or_">;
  number.nb_xor = binary<"xor">;
  number.nb_lshift = binary<"lshift">;
  number.nb_rshift = binary<"rshift">;
  number.nb_matrix_multiply = binary<"matmul", Effect::reads>;
  number.nb_inplace_add = in_place<"iadd">;
  number.nb_inplace_subtract = in_place<"isub">;
  number.nb_inplace_multiply = in_place<"imul">;
  number.nb_inplace_true_divide = in_place<"itruediv">;
  number.nb_inplace_floor_divide = in_place<"ifloordiv">;
  number.nb_inplace_remainder = in_place<"imod">;
  number.nb_inplace_power = power<"ipow", Effect::unknown>;
  number.nb_inplace_and = in_place<"iand">;
  number.nb_inplace_or = in_place<"ior">;
  number.nb_inplace_xor = in_place<"ixor">;
  number.nb_inplace_lshift = in_place<"ilshift">;
  number.nb_inplace_rshift = in_place<"irshift">;
  number.nb_inplace_matrix_multiply = in_place<"imatmul">;
  number.nb_negative = unary<"neg">;
  number.nb_positive = unary<"pos">;
  number.nb_absolute = unary<"abs">;
  number.nb_invert = unary<"invert">;
  number.nb_bool = truth;
  number.nb_int = to_int;
  number.nb_float = unary<"float", Effect::reads>;
  number.nb_index = unary<"index", Effect::reads>;
  static PySequenceMethods sequence{};
  sequence.sq_length = length;
  sequence.sq_item = item_at;
  sequence.sq_contains = contains;
  static PyMappingMethods mapping{length, get_item, set_item};
  static PyBufferProcs buffer{get_buffer, nullptr};
  static PyMethodDef methods[] = {
      {"__array_ufunc__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(array_ufunc)),
       METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"__array_function__", array_function, METH_VARARGS, nullptr},
      {"__format__", format, METH_O, nullptr},
      {}};

  PyTypeObject& type = stand_in_type;
  Py_SET_REFCNT(&type, 1);
  type.tp_name = numpy::array_type->tp_name;  // Python's own errors name the type.
  type.tp_basicsize = numpy::array_type->tp_basicsize;
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_dealloc = deallocate;
  type.tp_repr = unary<"repr", Effect::reads>;
  type.tp_str = unary<"str", Effect::reads>;
  type.tp_hash = PyObject_HashNotImplemented;
  type.tp_getattro = get_attribute;
  type.tp_setattro = set_attribute;
  type.tp_richcompare = compare;
  type.tp_iter = iterate;
  type.tp_as_number = &number;
  type.tp_as_sequence = &sequence;
  type.tp_as_mapping = &mapping;
  type.tp_as_buffer = &buffer;
  type.tp_methods = methods;
  if (PyType_Ready(&type) < 0) throw nb::python_error();
}

bool is_stand_ins_method(nb::handle callable) { return callable.type().is(method_type); }

}  // namespace ridgeline::python::jit
