#include "arrays/torch_storage.h"

#include <map>
#include <memory>
#include <utility>

namespace ridgeline::python::torch {
namespace {

std::intptr_t address_of(nb::handle storage) {
  return nb::cast<std::intptr_t>(storage.attr("data_ptr")());
}

/// Owns a storage's memory in its place. The storage points at that memory meanwhile, but
/// cannot free it.
class Hold {
 public:
  /// There is one hold for each memory, since a second would own nothing.
  static std::shared_ptr<Hold> on(nb::handle storage) {
    const std::intptr_t address = address_of(storage);
    // This comes first, since it may let another thread run.
    nb::object alias = nb::module_::import_("torch._C")
                           .attr("_construct_storage_from_data_pointer")(
                               address, storage.attr("device"), storage.attr("nbytes")());
    std::weak_ptr<Hold>& known = all()[{storage.ptr(), address}];
    std::shared_ptr<Hold> hold = known.lock();
    if (!hold) known = hold = std::make_shared<Hold>(storage, address, std::move(alias));
    return hold;
  }

  /// `alias` is a storage that points at the same memory, and does not yet own it.
  Hold(nb::handle storage, std::intptr_t address, nb::object alias)
      : storage_(nb::borrow(storage)), address_(address), owner_(std::move(alias)) {
    swap_owners();
  }

  ~Hold() {
    all().erase({storage_.ptr(), address_});
    const nb::error_scope pending;
    try {
      if (address_of(storage_) == address_) swap_owners();
    } catch (const std::exception&) {
      owner_.release();  // The storage may still point at the memory, which must therefore stay.
    }
  }

 private:
  using Key = std::pair<PyObject*, std::intptr_t>;

  /// The GIL guards it.
  static std::map<Key, std::weak_ptr<Hold>>& all() {
    static auto* const holds = new std::map<Key, std::weak_ptr<Hold>>;
    return *holds;
  }

  void swap_owners() const { storage_.attr("_swap_data_ptr_")(owner_); }

  nb::object storage_;
  std::intptr_t address_;
  nb::object owner_;
};

}  // namespace

StorageState::StorageState(nb::handle storage)
    : address(address_of(storage)),
      bytes(nb::cast<std::int64_t>(storage.attr("nbytes")())),
      record_(static_cast<const Record*>(PyLong_AsVoidPtr(storage.attr("_cdata").ptr()))) {
  if (!is_surely_current()) record_ = nullptr;
}

const StorageState& StorageState::immovable() {
  static constexpr Record unchanging{};
  static constexpr StorageState state(&unchanging);
  return state;
}

nb::object hold_memory(nb::handle storage) {
  // This is the only way to forbid resizing. It is never undone, since PyTorch's own exports rely
  // on the same flag.
  nb::module_::import_("torch").attr("ByteTensor")(storage).attr("numpy")();
  // PyTorch knows shared memory by how the storage frees it, so that must not change. And a PyTorch
  // as old as 2.10 cannot hand memory over.
  if (nb::cast<bool>(storage.attr("is_shared")()) || !nb::hasattr(storage, "_swap_data_ptr_")) {
    return nb::borrow(storage);
  }
  using Share = std::shared_ptr<Hold>;
  return nb::capsule(new Share(Hold::on(storage)),
                     [](void* share) noexcept { delete static_cast<Share*>(share); });
}

}  // namespace ridgeline::python::torch
