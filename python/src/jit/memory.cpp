#include "jit/memory.h"

#include <algorithm>
#include <utility>

namespace ridgeline::python::jit {

bool has_same_layout(nb::handle a, nb::handle b) {
  return fields(a).descr == fields(b).descr && std::ranges::equal(shape_of(a), shape_of(b)) &&
         std::equal(fields(a).strides, fields(a).strides + fields(a).nd, fields(b).strides);
}

core::Extent addresses_of(nb::handle array) {
  const PyArrayObject_fields& it = fields(array);
  const auto start = reinterpret_cast<std::intptr_t>(it.data);
  core::Extent extent{start, start + PyDataType_ELSIZE(it.descr)};
  for (int d = 0; d < it.nd; ++d) {
    if (it.dimensions[d] == 0) return {};
    (it.strides[d] < 0 ? extent.begin : extent.end) += (it.dimensions[d] - 1) * it.strides[d];
  }
  return extent;
}

bool suits_kernels(nb::handle array) {
  // Operators add dimensions of their own, and a tensor has at most 32.
  constexpr int most_dimensions = 16;
  // The others mark an array that must be copied back, or that warns when it is written.
  constexpr int usual_flags = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_OWNDATA |
                              NPY_ARRAY_ALIGNED | NPY_ARRAY_WRITEABLE;
  const PyArrayObject_fields& it = fields(array);
  const int type = it.descr->type_num;
  const bool has_dtype =
      type <= NPY_ULONG || type == NPY_HALF || type == NPY_FLOAT || type == NPY_DOUBLE;
  return has_dtype && PyArray_ISNBO(it.descr->byteorder) &&
         PyDataType_METADATA(it.descr) == nullptr && it.nd <= most_dimensions &&
         (it.flags & NPY_ARRAY_ALIGNED) != 0 && (it.flags & ~usual_flags) == 0 &&
         size_of(array) > 0;
}

bool may_stand_in(nb::handle array) {
  return fields(array).nd > 0 && fields(array).weakreflist == nullptr && suits_kernels(array);
}

void* no_address() {
  return reinterpret_cast<void*>(std::uintptr_t{1} << 62);  // NOLINT(performance-no-int-to-ptr)
}

void Memory::allocate() {
  if (state != State::unallocated) return;
  PyArrayObject_fields& owner = fields(root);
  Py_INCREF(owner.descr);
  take_memory_of(checked(PyArray_NewFromDescr(numpy::array_type, owner.descr, owner.nd,
                                              owner.dimensions, nullptr, nullptr, 0, nullptr)));
}

void Memory::take_memory_of(nb::handle donor) {
  PyArrayObject_fields& owner = fields(root);
  const char* const old_start = owner.data;
  for (PyObject* const array : arrays)
    fields(array).data = fields(donor).data + (fields(array).data - old_start);
  std::swap(owner.mem_handler, fields(donor).mem_handler);
  owner.flags |= NPY_ARRAY_OWNDATA;
  fields(donor).flags &= ~NPY_ARRAY_OWNDATA;
  state = State::allocated;
}

void Memory::make_empty() {
  for (PyObject* const array : arrays) std::fill_n(fields(array).dimensions, fields(array).nd, 0);
  if (root != nullptr) allocate();
  state = State::computed;
}

void StandIns::add(nb::handle array, std::shared_ptr<Memory> memory) {
  memory->arrays.push_back(array.ptr());
  if (memory->root == array.ptr()) bytes_ += bytes_of(array);
  memories_.emplace(array.ptr(), std::move(memory));
  disguise(array);
}

std::shared_ptr<Memory> StandIns::add_root(nb::handle array, Memory::State state) {
  auto memory = std::make_shared<Memory>(Memory{.root = array.ptr(), .state = state});
  add(array, memory);
  return memory;
}

void StandIns::add_borrowed(std::span<PyObject* const> views) {
  for (auto view = views.begin(); view != views.end(); ++view) {
    PyObject* const root = root_of(*view);
    const auto sibling = std::ranges::find(views.begin(), view, root, root_of);
    if (sibling == view) borrowed_bytes_ += bytes_of(root);
    add(*view, sibling != view ? *find(*sibling) : std::make_shared<Memory>(Memory{.root = root}));
  }
}

void StandIns::forget(nb::handle array) {
  const auto found = memories_.find(array.ptr());
  Memory& memory = *found->second;
  // Views mostly die young, so the search starts with the newest.
  memory.arrays.erase(std::find(memory.arrays.rbegin(), memory.arrays.rend(), array.ptr()).base() -
                      1);
  if (memory.root == array.ptr()) {
    memory.root = nullptr;
    bytes_ -= bytes_of(array);
  }
  memories_.erase(found);
}

void StandIns::reveal_all() {
  for (const auto& entry : memories_) reveal(entry.first);
  memories_.clear();
  bytes_ = borrowed_bytes_ = 0;
}

}  // namespace ridgeline::python::jit
