#include "tensor/object.h"

#include <structmember.h>

#include <array>
#include <cstddef>
#include <memory>

#include "arrays/arrays.h"
#include "core/layout.h"
#include "errors.h"

namespace ridgeline::python {

PyTypeObject* tensor_type = nullptr;

namespace {

/// Dropped objects, for reuse. The GIL guards them.
std::array<TensorObject*, 32> spare_objects;
std::size_t spare_count = 0;

void deallocate(PyObject* self) {
  auto* const object = reinterpret_cast<TensorObject*>(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  std::destroy_at(&object->tensor);
  if (spare_count < spare_objects.size()) {
    spare_objects[spare_count++] = object;
  } else {
    PyObject_Free(self);
  }
  Py_DECREF(tensor_type);
}

/// What a buffer points into. It has a handle of its own, since `out=` may change the object's.
struct Exported {
  Tensor tensor;
  Dims byte_strides;
};

bool has_all(int flags, int wanted) { return (flags & wanted) == wanted; }

/// Why the buffer cannot be what `flags` ask for, or null.
const char* objection(const Tensor& tensor, const Py_buffer& view, int flags) {
  if (tensor.device() != Device{}) return "the tensor is not on the CPU";
  if (view.format == nullptr) return "the buffer protocol has no bfloat16 or float8";
  if (has_all(flags, PyBUF_WRITABLE) && view.readonly != 0) return "the tensor is read-only";
  const auto lacks = [&](char order) { return PyBuffer_IsContiguous(&view, order) == 0; };
  if (((has_all(flags, PyBUF_C_CONTIGUOUS) || !has_all(flags, PyBUF_STRIDES)) && lacks('C')) ||
      (has_all(flags, PyBUF_F_CONTIGUOUS) && lacks('F')) ||
      (has_all(flags, PyBUF_ANY_CONTIGUOUS) && lacks('A'))) {
    return "the tensor is not contiguous";
  }
  return nullptr;
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  return guarded([&] {
    auto exported = std::make_unique<Exported>(for_export(with_elements(self)));
    const Tensor& tensor = exported->tensor;
    const std::int64_t item = itemsize(tensor.dtype());
    for (const std::int64_t stride : tensor.strides())
      exported->byte_strides.push_back(stride * item);
    *view = {.buf = tensor.data(),
             .obj = nullptr,
             .len = tensor.numel() * item,
             .itemsize = item,
             .readonly = tensor.is_read_only() ? 1 : 0,
             .ndim = static_cast<int>(tensor.dim()),
             .format = const_cast<char*>(detail::facts(tensor.dtype()).buffer_format),
             .shape = const_cast<Py_ssize_t*>(tensor.sizes().data()),
             .strides = exported->byte_strides.data(),
             .suboffsets = nullptr,
             .internal = nullptr};
    if (const char* const reason = objection(tensor, *view, flags)) {
      PyErr_SetString(PyExc_BufferError, reason);
      return -1;
    }
    if (!has_all(flags, PyBUF_FORMAT)) view->format = nullptr;
    if (!has_all(flags, PyBUF_STRIDES)) view->strides = nullptr;
    if (!has_all(flags, PyBUF_ND)) {
      view->shape = nullptr;
      view->ndim = 1;
    }
    view->obj = Py_NewRef(self);
    view->internal = exported.release();
    return 0;
  });
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<Exported*>(view->internal);
}

}  // namespace

nb::object wrap(Tensor tensor) {
  auto* const object = spare_count > 0
                           ? spare_objects[--spare_count]
                           : static_cast<TensorObject*>(PyObject_Malloc(sizeof(TensorObject)));
  if (object == nullptr) throw std::bad_alloc();
  std::construct_at(&object->tensor, std::move(tensor));
  object->weak_references = nullptr;
  object->storage_state = nullptr;
  return nb::steal(PyObject_Init(&object->base, tensor_type));
}

void bind_tensor(nb::module_& module, std::initializer_list<Slots> protocols) {
  static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET,
                                   offsetof(TensorObject, weak_references), READONLY, nullptr},
                                  {}};
  static char doc[] =
      "A strided view of shared memory, with PyTorch's meaning.\n\n"
      "Make one with tensor, from_dlpack or a factory such as zeros.";
  Slots slots{slot(Py_tp_dealloc, deallocate),
              slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
              slot(Py_bf_getbuffer, get_buffer),
              slot(Py_bf_releasebuffer, release_buffer),
              {Py_tp_members, members},
              {Py_tp_doc, doc},
              {}};
  for (const Slots& more : protocols) slots.insert(slots.begin(), more.begin(), more.end());
  PyType_Spec spec{"ridgeline.Tensor", sizeof(TensorObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  const nb::handle type = checked(PyType_FromSpec(&spec)).release();
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Tensor") = type;
}

}  // namespace ridgeline::python
