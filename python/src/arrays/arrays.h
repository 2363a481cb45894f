// Any family's array as a Tensor, and back.
#pragma once

#include <optional>

#include "arrays/numpy.h"
#include "arrays/owner.h"
#include "arrays/torch.h"
#include "tensor/object.h"

namespace ridgeline::python {

/// Knows only the exact types that `family_of` has met, and costs three comparisons.
inline std::optional<Family> known_family(nb::handle object) {
  const PyTypeObject* const type = Py_TYPE(object.ptr());
  if (type == tensor_type) return Family::ridgeline;
  if (type == numpy::array_type) return Family::numpy;
  if (type == torch::tensor_type) return Family::torch;
  return std::nullopt;
}

/// Absent for anything but an array.
std::optional<Family> family_of(nb::handle object);

/// The name of the family's module.
std::string_view name(Family family);
Family family_named(std::string_view name);

/// A `ridgeline.Tensor` whose elements are about to be used. PyTorch may have moved them.
inline Tensor& with_elements(nb::handle object) {
  Tensor& tensor = unwrap(object);
  if (detail::TensorImpl::of(tensor)->owner().holds == detail::TensorImpl::Holds::foreign_memory) {
    const torch::StorageState*& state =
        reinterpret_cast<TensorObject*>(object.ptr())->storage_state;
    if (state == nullptr || !state->is_surely_current()) state = &follow_storage(tensor);
  }
  return tensor;
}

/// A NumPy array or a PyTorch tensor as an operand. It takes no reference to the array, which must
/// outlive it, until `settle`.
class Borrowed {
 public:
  Borrowed(nb::handle array, Family family);

  const Tensor& tensor() const { return tensor_; }
  Family family() const { return family_; }
  /// True at once for an array that had to be copied.
  bool has_owner() const { return !array_; }

  /// Call before any copy or view of the tensor can outlive the array.
  void settle() {
    if (array_ && is_shared(tensor_)) [[unlikely]]
      keep();
  }
  /// Makes the tensor keep the array alive.
  void keep();

 private:
  Tensor tensor_;
  nb::handle array_;  ///< null once the tensor has an owner
  Family family_;
};

/// `from_dlpack`.
Tensor share(nb::handle object);

inline nb::object to_python(Tensor tensor, Family family) {
  if (family == Family::ridgeline) return wrap(std::move(tensor));
  return family == Family::numpy ? numpy::to_array(std::move(tensor))
                                 : torch::to_tensor(std::move(tensor));
}

}  // namespace ridgeline::python
