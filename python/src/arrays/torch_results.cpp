#include "arrays/torch_results.h"

#include <array>

#include "arrays/owner.h"
#include "arrays/torch.h"
#include "errors.h"
#include "values.h"

namespace ridgeline::python::torch {
namespace {

using detail::TensorImpl;

/// Looked up once and never released.
struct Allocator {
  Allocator() {
    const nb::module_ torch = nb::module_::import_("torch");
    const nb::object native = torch.attr("_C");
    empty_strided =
        nb::object(native.attr("_dynamo").attr("guards").attr("_empty_strided_cuda")).release();
    enter_device = nb::object(native.attr("_cuda_exchangeDevice")).release();
    leave_device = nb::object(native.attr("_cuda_maybeExchangeDevice")).release();
    for (const DType dtype : all_dtypes)
      dtypes.at(static_cast<std::size_t>(dtype)) =
          nb::object(torch.attr(std::string(name(dtype)).c_str())).release();
  }

  /// What Inductor's code calls. It skips PyTorch's dispatcher, and allocates on the current
  /// device.
  nb::handle empty_strided;
  nb::handle enter_device;
  nb::handle leave_device;
  std::array<nb::handle, all_dtypes.size()> dtypes;
};

nb::object allocate(const runtime::NewResult& wanted, Device device) {
  static const Allocator* allocator = nullptr;  // The GIL guards it.
  if (allocator == nullptr) allocator = new Allocator;
  const nb::object previous = allocator->enter_device(+device.index);
  nb::object tensor;
  try {
    tensor =
        allocator->empty_strided(to_python(wanted.layout.sizes), to_python(wanted.layout.strides),
                                 allocator->dtypes.at(static_cast<std::size_t>(wanted.dtype)));
  } catch (const nb::python_error&) {
    allocator->leave_device(previous);
    throw;
  }
  allocator->leave_device(previous);
  return tensor;
}

}  // namespace

Results::Results(std::span<const runtime::NewResult> wanted, Device device) {
  for (const runtime::NewResult& it :
       boost::container::small_vector<runtime::NewResult, 4>(wanted.begin(), wanted.end()))
    tensors_.push_back(borrow(objects_.emplace_back(allocate(it, device))));
}

nb::object Results::claim(const Tensor& output) const {
  const TensorImpl* const impl = TensorImpl::of(output);
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const TensorImpl* const own = TensorImpl::of(tensors_[i]);
    if (own == impl) return objects_[i];
    if (own == &impl->owner() && !torch_owner(output))
      set_owner(tensors_[i], objects_[i], Family::torch);
  }
  return {};
}

}  // namespace ridgeline::python::torch
