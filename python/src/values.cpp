#include "values.h"

#include <algorithm>

#include "constants.h"

namespace ridgeline::python {
namespace {

namespace kinds = ir::kinds;

constexpr std::pair<std::string_view, ir::Kinds> named_kinds[] = {
    {"tensor", kinds::tensor}, {"bool", kinds::boolean},
    {"int", kinds::integer},   {"float", kinds::floating},
    {"list", kinds::list},     {"str", kinds::text},
    {"dtype", kinds::dtype},   {"memory_format", kinds::memory_format},
    {"device", kinds::device}, {"none", kinds::none}};

template <class Items, class Convert>
nb::object map_to_tuple(const Items& items, const Convert& convert) {
  nb::object tuple = checked(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, convert(items[i]).release().ptr());
  }
  return tuple;
}

}  // namespace

nb::object to_python(Scalar value) {
  if (value.kind() == Scalar::Kind::boolean) return nb::bool_(value.to_bool());
  return checked(value.is_floating_point() ? PyFloat_FromDouble(value.to_double())
                                           : PyLong_FromLongLong(value.to_int()));
}

nb::object to_python(Ints values) {
  return map_to_tuple(values, [](Scalar value) { return to_python(value); });
}

nb::object to_python(const ir::Value& constant) {
  switch (constant.kind()) {
    case kinds::none:
      return nb::none();
    case kinds::list:
      return map_to_tuple(constant.items(), [](const ir::Value& item) { return to_python(item); });
    case kinds::text: {
      const auto& text = std::get<std::string>(constant);
      return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    }
    case kinds::dtype:
      return nb::borrow(dtype_object(std::get<DType>(constant)));
    case kinds::device:
      return device_object(std::get<Device>(constant));
    case kinds::memory_format:
      return nb::borrow(memory_format_object(std::get<MemoryFormat>(constant)));
    default:
      return to_python(constant.number().value);
  }
}

nb::object tuple_of(std::span<PyObject* const> items) {
  return map_to_tuple(items, [](PyObject* item) { return nb::borrow(item); });
}

std::vector<std::string> kind_names(ir::Kinds set) {
  std::vector<std::string> names;
  for (const auto& [name, kind] : named_kinds) {
    if ((set & kind) != 0) names.emplace_back(name);
  }
  return names;
}

ir::Kinds kinds_named(const std::vector<std::string>& names) {
  ir::Kinds set = 0;
  for (const auto& [name, kind] : named_kinds) {
    if (std::ranges::count(names, name) != 0) set |= kind;
  }
  return set;
}

}  // namespace ridgeline::python
