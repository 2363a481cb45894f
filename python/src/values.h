// The engine's plain values as Python's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "errors.h"
#include "ir/value.h"

namespace ridgeline::python {

nb::object to_python(Scalar value);
/// A tuple.
nb::object to_python(Ints values);
/// Any value but a tensor. A list becomes a tuple.
nb::object to_python(const ir::Value& constant);

/// The tuple of `item(0)`, `item(1)` and so on.
template <class Item>
nb::object build_tuple(std::size_t size, const Item& item) {
  nb::object tuple = checked(PyTuple_New(size));
  for (std::size_t i = 0; i < size; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, item(i).release().ptr());
  return tuple;
}
nb::object tuple_of(std::span<PyObject* const> items);

/// Such as "tensor" and "float". Pickles hold these names.
std::vector<std::string> kind_names(ir::Kinds set);
ir::Kinds kinds_named(const std::vector<std::string>& names);

}  // namespace ridgeline::python
