#include "jit/call.h"

#include "tracing/trace.h"

namespace ridgeline::python::jit {
namespace {

/// NumPy's own arguments nest no deeper, but for the rows of an array.
constexpr int max_depth = 8;
/// A call with more, such as one with a long list of numbers, is not worth a kernel.
constexpr std::size_t max_inputs = 64;

std::array<PyObject*, 3> parts_of_slice(PyObject* object) {
  const auto* const slice = reinterpret_cast<PySliceObject*>(object);
  return {slice->start, slice->stop, slice->step};
}

std::int64_t word_for(const void* address) { return reinterpret_cast<std::intptr_t>(address); }

/// NumPy's own scalar types are not on the heap, where every subclass of them is.
bool is_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyComplex_CheckExact(object) ||
         (PyArray_IsScalar(object, Number) &&
          !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE));
}

}  // namespace

Operands::Operands(const NumpyCall& call) {
  add_named(call.function.ptr());
  if (call.method) add_text(call.method.ptr());
  key.push_back(static_cast<std::int64_t>(call.arguments.positional));
  for (PyObject* const object : call.arguments.all()) add(object, 0);
  for (std::size_t k = 0; k < call.arguments.keyword_count(); ++k)
    add_text(PyTuple_GET_ITEM(call.arguments.keywords, k));
}

void Operands::add(PyObject* object, int depth) {
  suit_kernels &= inputs.size() <= max_inputs;
  if (is_array(object)) return add_array(object);
  if (is_number(object)) return add_number(object);
  if (PyUnicode_CheckExact(object)) return add_text(object);
  if (object == Py_None || object == Py_Ellipsis || PyBool_Check(object) ||
      PyArray_IsScalar(object, Bool) || PyType_Check(object)) {
    return add_named(object);
  }
  key.push_back(word_for(Py_TYPE(object)));
  if (PyArray_DescrCheck(object)) {
    // Each of the usual dtypes is one object.
    const int type = reinterpret_cast<PyArray_Descr*>(object)->type_num;
    suit_kernels &= PyTypeNum_ISNUMBER(type) &&
                    nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type))).is(object);
    key.push_back(type);
  } else if (PySlice_Check(object) && depth < max_depth) {
    for (PyObject* const part : parts_of_slice(object)) add(part, depth + 1);
  } else if ((PyTuple_CheckExact(object) || PyList_CheckExact(object)) && depth < max_depth) {
    key.push_back(std::ssize(items_in(object)));
    for (PyObject* const item : items_in(object)) add(item, depth + 1);
  } else {
    are_foreign = true;
  }
}

void Operands::add_array(PyObject* array) {
  const PyArray_Descr* const dtype = fields(array).descr;
  if (is_stand_in(array)) stand_ins.push_back(array);
  are_foreign |= PyDataType_REFCHK(dtype);
  suit_kernels = suit_kernels && suits_kernels(array);
  inputs.push_back(array);
  key.push_back(dtype->type_num << 8 | fields(array).nd);
}

void Operands::add_number(PyObject* number) {
  if (!suit_kernels) return;
  key.push_back(word_for(Py_TYPE(number)));
  if (PyArray_IsScalar(number, LongDouble) || PyArray_IsScalar(number, LongLong) ||
      PyArray_IsScalar(number, ULongLong)) {
    suit_kernels = false;
  } else if (input_kind(number) != 0) {
    inputs.push_back(number);
  } else {
    // A kernel's ints are int64, so one that needs uint64 is a constant.
    const nb::object value = nb::steal(PyNumber_Index(number));
    key.insert(key.end(),
               {-1, value ? static_cast<std::int64_t>(PyLong_AsUnsignedLongLong(value.ptr())) : 0});
    suit_kernels = PyErr_Occurred() == nullptr;
    PyErr_Clear();
  }
}

void Operands::add_named(PyObject* object) {
  key.push_back(word_for(object) + 1);  // A type's own address marks a value of that type.
  named.push_back(object);
}

void Operands::add_text(PyObject* text) {
  const std::string_view characters = utf8(text);
  key.insert(key.end(), {word_for(&PyUnicode_Type), std::ssize(characters)});
  key.insert(key.end(), characters.begin(), characters.end());
}

nb::object map_items(nb::handle object, const std::function<nb::object(nb::handle)>& replace) {
  if (PySlice_Check(object.ptr())) {
    nb::list parts;
    for (PyObject* const part : parts_of_slice(object.ptr()))
      parts.append(map_items(part, replace));
    return nb::handle(&PySlice_Type)(*parts);
  }
  if (!PyTuple_CheckExact(object.ptr()) && !PyList_CheckExact(object.ptr())) return replace(object);
  nb::list items;
  for (const nb::handle item : object) items.append(map_items(item, replace));
  return object.type()(items);
}

}  // namespace ridgeline::python::jit
