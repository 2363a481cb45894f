#include "arrays/dlpack.h"

#include <type_traits>

#include "arrays/owner.h"
#include "errors.h"
#include "ridgeline/cuda.h"

namespace ridgeline::python::dlpack {
namespace {

using namespace nb::literals;
using Versioned = DLManagedTensorVersioned;
using Unversioned = DLManagedTensor;

template <class Form>
constexpr const char* capsule_name =
    std::is_same_v<Form, Versioned> ? "dltensor_versioned" : "dltensor";
template <class Form>
constexpr const char* used_name =
    std::is_same_v<Form, Versioned> ? "used_dltensor_versioned" : "used_dltensor";

constexpr DLDataType encode(DType dtype) {
  constexpr DLDataTypeCode by_kind[] = {kDLBool, kDLUInt, kDLInt, kDLFloat};
  DLDataTypeCode code = by_kind[static_cast<int>(detail::facts(dtype).kind)];
  if (dtype == DType::bfloat16) code = kDLBfloat;
  if (dtype == DType::float8_e4m3fn) code = kDLFloat8_e4m3fn;
  if (dtype == DType::float8_e5m2) code = kDLFloat8_e5m2;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType decode(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    const DLDataType ours = encode(dtype);
    if (ours.code == type.code && ours.bits == type.bits && ours.lanes == type.lanes) return dtype;
  }
  constexpr const char* families[] = {"int",    "uint",    "float", "handle",
                                      "bfloat", "complex", "bool"};
  fail<TypeError>("the dtype {}{} is not supported",
                  type.code < std::size(families) ? families[type.code] : "float", type.bits);
}

Device decode(DLDevice device) {
  // Pinned memory is the CPU's too.
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) {
    return {};
  }
  if (device.device_type != kDLCUDA) {
    fail<RuntimeError>("DLPack's device type {} is not supported", +device.device_type);
  }
  return {DeviceType::cuda, static_cast<std::uint8_t>(device.device_id)};
}

template <class Form>
Form* manage_as(Tensor tensor) {
  struct Holder {
    Form form;
    Tensor tensor;
  };
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the device is set below.
  auto* const holder = new Holder{{}, for_export(std::move(tensor))};
  const Tensor& held = holder->tensor;
  holder->form.manager_ctx = holder;
  holder->form.deleter = [](Form* form) { delete static_cast<Holder*>(form->manager_ctx); };
  holder->form.dl_tensor = {.data = held.data(),
                            .device = describe(held.device()),
                            .ndim = static_cast<std::int32_t>(held.dim()),
                            .dtype = encode(held.dtype()),
                            .shape = const_cast<std::int64_t*>(held.sizes().data()),
                            .strides = const_cast<std::int64_t*>(held.strides().data()),
                            .byte_offset = 0};
  return &holder->form;
}

template <class Form>
nb::object wrap(Form* form) {
  return checked(PyCapsule_New(form, capsule_name<Form>, [](PyObject* capsule) {
    // A consumer renames the capsule when it takes the tensor over.
    if (PyCapsule_IsValid(capsule, capsule_name<Form>) == 0) return;
    auto* const unused = static_cast<Form*>(PyCapsule_GetPointer(capsule, capsule_name<Form>));
    unused->deleter(unused);
  }));
}

template <class Form>
Tensor take_over(nb::handle capsule) {
  auto* const form = static_cast<Form*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name<Form>));
  bool read_only = false;
  if constexpr (std::is_same_v<Form, Versioned>) {
    if (form->version.major != 1) {
      fail<ValueError>("DLPack version {} is not supported", form->version.major);
    }
    read_only = (form->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  Tensor tensor = borrow(form->dl_tensor, read_only);
  const nb::capsule owner(form, [](void* pointer) noexcept {
    auto* const taken = static_cast<Form*>(pointer);
    if (taken->deleter != nullptr) taken->deleter(taken);
  });
  PyCapsule_SetName(capsule.ptr(), used_name<Form>);
  set_owner(tensor, owner, Family::ridgeline);
  return tensor;
}

/// The keywords that tell a producer our stream.
nb::dict stream_keywords(nb::handle object, bool ordered) {
  nb::dict keywords;
  if (!nb::hasattr(object, "__dlpack_device__")) return keywords;
  const nb::object place = object.attr("__dlpack_device__")();
  if (!place[0].equal(nb::int_(+kDLCUDA))) return keywords;
  const Device device{DeviceType::cuda, nb::cast<std::uint8_t>(place[1])};
  core::check_available(device);
  const auto handle = reinterpret_cast<std::intptr_t>(cuda::current_stream(device));
  keywords["stream"] = ordered ? std::max<std::intptr_t>(handle, 1) : -1;
  return keywords;
}

nb::object ask_for_capsule(nb::handle object, bool ordered) {
  if (!nb::hasattr(object, "__dlpack__")) {
    fail<TypeError>("needs an array with __dlpack__, but was given {}", class_name(object));
  }
  const nb::dict keywords = stream_keywords(object, ordered);
  try {
    return object.attr("__dlpack__")("max_version"_a = nb::make_tuple(1, 0), **keywords);
  } catch (const nb::python_error& error) {
    // The protocol's way to tell a producer from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
    return object.attr("__dlpack__")(**keywords);
  }
}

}  // namespace

Tensor borrow(const DLTensor& description, bool read_only) {
  const auto rank = static_cast<std::size_t>(description.ndim);
  BlobOptions options{.device = decode(description.device), .read_only = read_only};
  if (description.strides != nullptr) options.strides = Ints(std::span(description.strides, rank));
  return from_blob(static_cast<char*>(description.data) + description.byte_offset,
                   std::span(description.shape, rank), decode(description.dtype),
                   std::move(options));
}

Tensor consume(nb::handle object, bool ordered) {
  const nb::object capsule =
      PyCapsule_CheckExact(object.ptr()) ? nb::borrow(object) : ask_for_capsule(object, ordered);
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name<Versioned>) != 0) {
    return take_over<Versioned>(capsule);
  }
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name<Unversioned>) != 0) {
    return take_over<Unversioned>(capsule);
  }
  fail<ValueError>("this is no DLPack capsule, or it has been used already");
}

Versioned* manage(Tensor tensor, bool is_copy) {
  const std::uint64_t flags = (tensor.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                              (is_copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  auto* const managed = manage_as<Versioned>(std::move(tensor));
  managed->version = {.major = 1, .minor = 0};
  managed->flags = flags;
  return managed;
}

nb::object to_capsule(Tensor tensor, bool versioned, bool is_copy) {
  if (versioned) return wrap(manage(std::move(tensor), is_copy));
  if (tensor.is_read_only()) {
    throw nb::buffer_error("a read-only tensor needs DLPack 1.0; pass max_version=(1, 0)");
  }
  return wrap(manage_as<Unversioned>(std::move(tensor)));
}

DLDevice describe(Device device) {
  const bool is_cpu = device.type == DeviceType::cpu;
  return {is_cpu ? kDLCPU : kDLCUDA, device.index};
}

}  // namespace ridgeline::python::dlpack
