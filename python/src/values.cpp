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

}  // namespace

nb::object to_python(Scalar value) {
  if (value.kind() == Scalar::Kind::boolean) return nb::bool_(value.to_bool());
  if (value.exceeds_int64()) return checked(PyLong_FromUnsignedLongLong(value.to_int()));
  return checked(value.is_floating_point() ? PyFloat_FromDouble(value.to_double())
                                           : PyLong_FromLongLong(value.to_int()));
}

nb::object to_python(Ints values) {
  return build_tuple(values.size(), [&](std::size_t i) { return to_python(Scalar(values[i])); });
}

nb::object to_python(const ir::Value& constant) {
  switch (constant.kind()) {
    case kinds::none:
      return nb::none();
    case kinds::list:
      return build_tuple(constant.items().size(),
                         [&](std::size_t i) { return to_python(constant.items()[i]); });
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
  return build_tuple(items.size(), [&](std::size_t i) { return nb::borrow(items[i]); });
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
