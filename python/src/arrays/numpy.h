// NumPy's arrays, through its C interface. NumPy is never imported only to test an object's type.
#pragma once

#include <optional>

#include "bridge.h"

namespace ridgeline::python::numpy {

/// Null until `is_array` has met one.
extern PyTypeObject* array_type;

/// Imports NumPy.
void load();

/// Throws for a subclass whose meaning would be lost, such as a masked array.
bool is_array(nb::handle object);

/// A tensor that keeps nothing alive. Undefined if the array has swapped bytes, or strides that are
/// no whole number of elements.
Tensor borrow(nb::handle array);

/// Whether its bytes are in the other order than this machine's.
bool is_swapped(nb::handle array);

/// A copy that `borrow` takes, and that cannot be written in the original's place.
nb::object plain_copy(nb::handle array);

/// An array that keeps nothing alive.
nb::object array_over(const Tensor& tensor);
nb::object to_array(Tensor tensor);

/// Reads a dtype, or a scalar type such as `numpy.float32`.
std::optional<DType> dtype_of(nb::handle object);

/// A bool, int or float for one of NumPy's real scalars, and otherwise null.
nb::object plain_number(nb::handle object);

}  // namespace ridgeline::python::numpy
