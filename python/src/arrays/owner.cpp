#include "arrays/owner.h"

#include <algorithm>
#include <functional>

#include "errors.h"
#include "ridgeline/factories.h"

namespace ridgeline::python {
namespace {

using core::TensorImpl;

struct DropOwner {
  nb::handle owner;
  /// For PyTorch's tensors, the storage's methods `data_ptr` and `nbytes`, and their first answers.
  nb::handle address_now{};
  nb::handle bytes_now{};
  std::intptr_t address = 0;
  std::int64_t bytes = 0;

  void operator()() const {
    release_with_gil([&] {
      for (const nb::handle object : {owner, address_now, bytes_now}) object.dec_ref();
    });
  }
};

std::int64_t ask(nb::handle method) {
  return PyLong_AsLongLong(checked(PyObject_CallNoArgs(method.ptr())).ptr());
}

/// Null unless the memory is a PyTorch tensor's.
const DropOwner* torch_holder(const Tensor& tensor) {
  const TensorImpl* const impl = &TensorImpl::of(tensor)->owner();
  if (impl->holds != TensorImpl::Holds::foreign_memory) return nullptr;
  const auto* const drop = static_cast<std::function<void()>*>(impl->held)->target<DropOwner>();
  return drop != nullptr && drop->address_now ? drop : nullptr;
}

/// The bytes from a tensor's first element to the end of the one with the highest address.
std::int64_t bytes_ahead(const Tensor& tensor) {
  std::int64_t furthest = 0;
  for (std::int64_t d = 0; d < tensor.dim(); ++d) {
    furthest += (tensor.size(d) - 1) * std::max<std::int64_t>(tensor.stride(d), 0);
  }
  return (furthest + 1) * itemsize(tensor.dtype());
}

}  // namespace

Tensor borrow_memory(void* data, Ints sizes, Ints strides, DType dtype, Device device,
                     bool read_only) {
  return from_blob(data, sizes, dtype,
                   {.strides = strides, .device = device, .read_only = read_only});
}

void set_owner(const Tensor& borrowed, nb::object owner, Family family) {
  DropOwner drop;
  if (family == Family::torch) {
    const nb::object storage = owner.attr("untyped_storage")();
    nb::object address_now = storage.attr("data_ptr");
    nb::object bytes_now = storage.attr("nbytes");
    drop.address = ask(address_now);
    drop.bytes = ask(bytes_now);
    drop.address_now = address_now.release();
    drop.bytes_now = bytes_now.release();
  }
  drop.owner = owner.release();
  TensorImpl* const impl = TensorImpl::of(borrowed);
  impl->held = new std::function<void()>(drop);
  impl->holds = TensorImpl::Holds::foreign_memory;
}

nb::handle torch_owner(const Tensor& tensor) {
  const DropOwner* const holder = torch_holder(tensor);
  return holder != nullptr ? holder->owner : nb::handle();
}

void follow_storage(Tensor& tensor) {
  const DropOwner* const holder = torch_holder(tensor);
  if (holder == nullptr || tensor.numel() == 0) return;
  const std::intptr_t address = ask(holder->address_now);
  const std::int64_t bytes = ask(holder->bytes_now);
  if (address == holder->address && bytes == holder->bytes) return;
  const std::int64_t offset = reinterpret_cast<std::intptr_t>(tensor.data()) - holder->address;
  if (offset + bytes_ahead(tensor) > bytes) {
    fail<RuntimeError>(
        "the tensor shares a storage that PyTorch has shrunk to {} bytes, so its elements are gone",
        bytes);
  }
  Tensor moved = borrow_memory(
      reinterpret_cast<void*>(address + offset),  // NOLINT(performance-no-int-to-ptr)
      tensor.sizes(), tensor.strides(), tensor.dtype(), tensor.device(), tensor.is_read_only());
  set_owner(moved, nb::borrow(holder->owner), Family::torch);
  tensor = std::move(moved);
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
