#include "arrays/owner.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "errors.h"

namespace ridgeline::python {
namespace {

using detail::TensorImpl;

struct DropOwner {
  nb::handle owner;
  // For PyTorch's tensors, the storage and where its memory was when the tensor was made.
  nb::handle storage{};
  std::optional<torch::StorageState> state{};

  void operator()() const {
    release_with_gil([&] {
      owner.dec_ref();
      storage.dec_ref();
    });
  }
};

/// Null unless the memory is a PyTorch tensor's.
const DropOwner* torch_holder(const Tensor& tensor) {
  const TensorImpl* const impl = &TensorImpl::of(tensor)->owner();
  if (impl->holds != TensorImpl::Holds::foreign_memory) return nullptr;
  const auto* const drop = static_cast<std::function<void()>*>(impl->held)->target<DropOwner>();
  return drop != nullptr && drop->storage ? drop : nullptr;
}

}  // namespace

Tensor borrow_like(const Tensor& tensor, void* data) {
  const TensorImpl& impl = TensorImpl::checked(tensor);
  return core::Blueprint(impl.signature, impl.layout(), 0).wrap(data, {});
}

void set_owner(const Tensor& borrowed, nb::object owner, Family family) {
  DropOwner drop;
  if (family == Family::torch) {
    nb::object storage = owner.attr("untyped_storage")();
    drop.state.emplace(storage);
    drop.storage = storage.release();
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

const torch::StorageState& follow_storage(Tensor& tensor) {
  const DropOwner* const holder = torch_holder(tensor);
  if (holder == nullptr || !holder->state) return torch::StorageState::immovable();
  const torch::StorageState& before = *holder->state;
  const torch::StorageState now(holder->storage);
  if (tensor.numel() == 0 || (now.address == before.address && now.bytes == before.bytes))
    return before;
  const std::int64_t offset = reinterpret_cast<std::intptr_t>(tensor.data()) - before.address;
  if (offset + core::extent(tensor.sizes(), tensor.strides()).end * itemsize(tensor.dtype()) >
      now.bytes) {
    fail<RuntimeError>(
        "the tensor shares a storage that PyTorch has shrunk to {} bytes, so its elements are gone",
        now.bytes);
  }
  Tensor moved = borrow_like(tensor, std::bit_cast<void*>(now.address + offset));
  set_owner(moved, nb::borrow(holder->owner), Family::torch);
  tensor = std::move(moved);
  return follow_storage(tensor);
}

Tensor for_export(Tensor tensor) {
  const DropOwner* const holder = torch_holder(tensor);
  if (holder == nullptr || tensor.numel() == 0 || tensor.device() != Device{}) [[likely]]
    return tensor;
  Tensor held = borrow_like(tensor, tensor.data());
  set_owner(held, torch::hold_memory(holder->storage), Family::ridgeline);
  return held;
}

nb::handle imported_module(const char* name) {
  PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module == Py_None ? nullptr : module;
}

}  // namespace ridgeline::python
