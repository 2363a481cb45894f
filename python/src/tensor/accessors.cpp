// Tensor's methods and properties that are no operators.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "arrays/arrays.h"
#include "arrays/dlpack.h"
#include "constants.h"
#include "core/gpu/blocks.h"
#include "core/gpu/driver.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "module.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<std::int32_t, std::int32_t>;

template <class... Arguments>
void method(Arguments&&... arguments) {
  add_method(tensor_type, std::forward<Arguments>(arguments)...);
}

nb::object shape_of(nb::handle self) { return to_python(unwrap(self).sizes()); }
nb::object dtype_of_tensor(nb::handle self) {
  return nb::borrow(dtype_object(unwrap(self).dtype()));
}
nb::object device_of_tensor(nb::handle self) { return device_object(unwrap(self).device()); }
nb::object rank_of(nb::handle self) { return nb::int_(unwrap(self).dim()); }

Scalar only_element(PyObject* self) {
  const Tensor& tensor = with_elements(self);
  if (tensor.numel() != 1) {
    fail<ValueError>(
        "only a tensor of one element is a number or a truth value, not one of shape {}",
        to_string(tensor.sizes()));
  }
  return tensor.item();
}

template <PyObject* (*Convert)(PyObject*)>
PyObject* to_number(PyObject* self) {
  return guarded([&] { return Convert(to_python(only_element(self)).ptr()); });
}

PyObject* to_index(PyObject* self) {
  const Tensor& tensor = unwrap(self);
  if (tensor.dim() == 0 && !is_floating_point(tensor.dtype()))
    return to_number<PyNumber_Long>(self);
  PyErr_SetString(PyExc_TypeError, "only a 0-dim tensor of integers is an index");
  return nullptr;
}

int to_truth(PyObject* self) {
  return guarded([&] { return static_cast<int>(only_element(self).to_bool()); });
}

nb::object to_list(DType dtype, const char* data, Ints sizes, Ints strides) {
  if (sizes.empty()) return to_python(core::load(dtype, data));
  nb::object list = checked(PyList_New(sizes[0]));
  for (std::int64_t i = 0; i < sizes[0]; ++i) {
    nb::object item = to_list(dtype, data + i * strides[0] * itemsize(dtype), sizes.subspan(1),
                              strides.subspan(1));
    PyList_SET_ITEM(list.ptr(), i, item.release().ptr());
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return list;
}

Pair dlpack_device(const Tensor& self) {
  const DLDevice device = dlpack::describe(self.device());
  return {device.device_type, device.device_id};
}

/// By DLPack's rules, None and 1 are the legacy default stream, and -1 asks for no ordering.
void lend_to(std::optional<std::int64_t> stream, const Tensor& tensor) {
  if (stream == -1) return;
  if (tensor.device() == Device{}) {
    if (stream) throw nb::buffer_error("a tensor on the CPU has no stream");
    return;
  }
  if (stream.value_or(1) < 1) {
    throw nb::buffer_error("stream must be None, -1, 1, 2 or a stream's handle");
  }
  cuda::lend(tensor, cuda::to_stream(stream.value_or(1) == 1 ? 0 : *stream));
}

nb::object to_dlpack(nb::handle object, std::optional<std::int64_t> stream,
                     std::optional<Pair> max_version, std::optional<Pair> device,
                     std::optional<bool> copy) {
  const Tensor self = share(object);
  const bool moves = device && *device != dlpack_device(self);
  if (moves && (*device != Pair(kDLCPU, 0) || copy == false)) {
    throw nb::buffer_error("the tensor is on another device");
  }
  const bool is_copy = moves || copy.value_or(false);
  const Tensor exported = moves ? self.to(Device{}) : is_copy ? self.clone() : self;
  lend_to(stream, exported);
  return dlpack::to_capsule(exported, max_version && max_version->first >= 1, is_copy);
}

template <auto All, auto One>
nb::object all_or_one(const Tensor& self, std::optional<std::int64_t> dim) {
  return dim ? nb::int_((self.*One)(*dim)) : to_python((self.*All)());
}

void bind_layout() {
  add_property<shape_of>(tensor_type, "shape", "The size of each dimension.");
  add_property<dtype_of_tensor>(tensor_type, "dtype", "The type of the elements.");
  add_property<device_of_tensor>(tensor_type, "device", "Where the memory lives.");
  add_property<rank_of>(tensor_type, "ndim", "The number of dimensions.");
  method("size", all_or_one<&Tensor::sizes, &Tensor::size>, "dim"_a = nb::none(),
         "The shape, or the size of one dimension.");
  method("stride", all_or_one<&Tensor::strides, &Tensor::stride>, "dim"_a = nb::none(),
         "The strides, or one of them, in elements.");
  method("numel", [](const Tensor& self) { return self.numel(); }, "The number of elements.");
  method(
      "is_contiguous",
      [](const Tensor& self, nb::handle format) {
        const auto known = format.is_none() ? MemoryFormat::contiguous : memory_format_of(format);
        if (!known) fail<TypeError>("is_contiguous: {} is no memory format", class_name(format));
        return self.is_contiguous(*known);
      },
      "memory_format"_a = nb::none(), "Whether the elements are dense, and in that order.");
  method(
      "data_ptr",
      [](nb::handle self) { return reinterpret_cast<std::uintptr_t>(share(self).data()); },
      "The address of the first element.");
}

/// These call `share` themselves, since a parameter's conversion would hide its error.
void bind_elements() {
  method(
      "item", [](nb::handle self) { return to_python(share(self).item()); },
      "The only element, as a Python number.");
  method(
      "tolist",
      [](nb::handle object) {
        const Tensor self = share(object);
        const Tensor readable = core::on_host(self);
        return to_list(self.dtype(), static_cast<const char*>(readable.data()), self.sizes(),
                       self.strides());
      },
      "The elements, as nested lists.");
  method(
      "numpy", [](nb::handle self) { return numpy::to_array(share(self)); },
      "A NumPy array that shares this tensor's memory.");
  method("__repr__", [](nb::handle self) { return to_string(share(self)); });
  method("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
         "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  method("__dlpack_device__", dlpack_device);
  // Above NumPy's scalars, which then leave `scalar * tensor` to us, and below its arrays, whose
  // `array += tensor` must stay a write to the array.
  nb::setattr(tensor_type, "__array_priority__", nb::float_(-1.0));
}

}  // namespace

Slots conversion_slots() {
  return {slot(Py_nb_bool, to_truth), slot(Py_nb_int, to_number<PyNumber_Long>),
          slot(Py_nb_float, to_number<PyNumber_Float>), slot(Py_nb_index, to_index)};
}

void bind_tensor_accessors() {
  bind_layout();
  bind_elements();
}

}  // namespace ridgeline::python
