// What a Python object can be as an argument.
#pragma once

#include "arrays/arrays.h"
#include "ir/value.h"

namespace ridgeline::python {

using ir::Kinds;
namespace kinds = ir::kinds;

Kinds kinds_of_uncommon(nb::handle object);

/// One kind, but a str is both text and a device. Empty for an object that we cannot use.
inline Kinds kinds_of(nb::handle object) {
  if (known_family(object)) [[likely]]
    return kinds::tensor;
  if (PyFloat_CheckExact(object.ptr())) return kinds::floating;
  if (PyLong_CheckExact(object.ptr())) return kinds::integer;
  return kinds_of_uncommon(object);
}

/// How an int of 2**63 or more is read.
enum class Overflow : std::uint8_t {
  refused,
  wraps,  ///< up to 2**64, for seeds and offsets
};

/// Takes Python's and NumPy's numbers, and throws TypeError for anything else.
Scalar number_of(nb::handle object, Overflow overflow = Overflow::refused);

/// The same, for an int.
std::int64_t integer_of(nb::handle object, Overflow overflow = Overflow::refused);

/// Takes a list or a tuple of ints.
Dims ints_of(nb::handle object);

/// The items of a list or a tuple, which no other thread can then change.
nb::tuple items_of(nb::handle sequence);
/// The items of a list or a tuple, without a copy. The span is valid until the list changes.
inline std::span<PyObject*> items_in(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

}  // namespace ridgeline::python
