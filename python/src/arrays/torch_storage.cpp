#include "arrays/torch_storage.h"

namespace ridgeline::python::torch {

StorageState::StorageState(nb::handle storage)
    : address(nb::cast<std::intptr_t>(storage.attr("data_ptr")())),
      bytes(nb::cast<std::int64_t>(storage.attr("nbytes")())),
      record_(static_cast<const Record*>(PyLong_AsVoidPtr(storage.attr("_cdata").ptr()))) {
  if (!is_surely_current()) record_ = nullptr;
}

const StorageState& StorageState::immovable() {
  static constexpr Record unchanging{};
  static constexpr StorageState state(&unchanging);
  return state;
}

}  // namespace ridgeline::python::torch
