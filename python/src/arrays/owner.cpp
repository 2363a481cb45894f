#include "arrays/owner.h"

#include <functional>

#include "ridgeline/factories.h"

namespace ridgeline::python {
namespace {

using core::TensorImpl;

struct DropOwner {
  nb::handle owner;
  Family family;

  void operator()() const {
    release_with_gil([&] { owner.dec_ref(); });
  }
};

}  // namespace

Tensor borrow_memory(void* data, Ints sizes, Ints strides, DType dtype, Device device,
                     bool read_only) {
  return from_blob(data, sizes, dtype,
                   {.strides = strides, .device = device, .read_only = read_only});
}

void set_owner(const Tensor& borrowed, nb::object owner, Family family) {
  TensorImpl* const impl = TensorImpl::of(borrowed);
  impl->held = new std::function<void()>(DropOwner{owner.release(), family});
  impl->holds = TensorImpl::Holds::foreign_memory;
}

nb::handle torch_owner(const Tensor& tensor) {
  const TensorImpl* const impl = &TensorImpl::of(tensor)->owner();
  if (impl->holds != TensorImpl::Holds::foreign_memory) return {};
  const auto* const drop = static_cast<std::function<void()>*>(impl->held)->target<DropOwner>();
  return drop != nullptr && drop->family == Family::torch ? drop->owner : nb::handle();
}

Tensor read_only_view(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::checked(tensor);
  core::Signature signature = impl.signature;
  signature.read_only = true;
  return core::Blueprint(signature, impl.layout(), 0).view_of(tensor);
}

nb::handle imported_module(const char* name) {
  PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module == Py_None ? nullptr : module;
}

}  // namespace ridgeline::python
