#include "arrays/torch.h"

#include <algorithm>

#include "arrays/dlpack.h"
#include "arrays/owner.h"
#include "arrays/torch_modes.h"
#include "constants.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "values.h"

namespace ridgeline::python::torch {

PyTypeObject* tensor_type = nullptr;

namespace {

/// What we use of PyTorch, looked up once and never released.
struct Library {
  nb::handle parameter_type;
  PyTypeObject* module_type = nullptr;
  nb::handle requires_grad;  ///< the attribute's name
  nb::handle is_neg;
  nb::handle is_grad_enabled;
  nb::handle increment_version;
  nb::handle from_dlpack;
  const DLPackExchangeAPI* exchange = nullptr;  ///< from PyTorch 2.10 on
};

Library library;

void load() {
  if (tensor_type != nullptr) return;
  const nb::module_ torch = nb::module_::import_("torch");
  const auto keep = [](nb::object object) { return object.release(); };
  const nb::handle type = keep(torch.attr("Tensor"));
  const nb::object exchange = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  library = {
      .parameter_type = keep(torch.attr("nn").attr("Parameter")),
      .module_type = reinterpret_cast<PyTypeObject*>(keep(torch.attr("nn").attr("Module")).ptr()),
      .requires_grad = PyUnicode_InternFromString("requires_grad"),
      .is_neg = keep(type.attr("is_neg")),
      .is_grad_enabled = keep(torch.attr("is_grad_enabled")),
      .increment_version = keep(torch.attr("_C").attr("_increment_version")),
      .from_dlpack = keep(torch.attr("from_dlpack"))};
  if (nb::isinstance<nb::capsule>(exchange)) {
    const auto* const table =
        static_cast<const DLPackExchangeAPI*>(nb::borrow<nb::capsule>(exchange).data());
    if (table->header.version.major == 1 && table->dltensor_from_py_object_no_sync != nullptr)
      library.exchange = table;
  }
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
}

bool is_true(PyObject* result) { return checked(result).ptr() == Py_True; }

/// Names what keeps a tensor out of DLPack, for which PyTorch gives only a C++ backtrace.
void check_is_plain(nb::handle tensor) {
  if (const std::string device = text_of(tensor.attr("device").attr("type"));
      device != "cpu" && device != "cuda") {
    fail<RuntimeError>("a tensor is on {}, and only cpu and cuda are supported", device);
  }
  if (nb::cast<bool>(tensor.attr("is_nested"))) {
    fail<RuntimeError>("a tensor is nested; pass its parts, from tensor.unbind()");
  }
  if (nb::cast<bool>(tensor.attr("is_quantized"))) {
    fail<RuntimeError>("a tensor is quantized; pass tensor.dequantize() or tensor.int_repr()");
  }
  if (const std::string layout = text_of(tensor.attr("layout")); layout != "torch.strided") {
    fail<RuntimeError>("a tensor has the layout {}; pass tensor.to_dense()", layout);
  }
}

/// A view in PyTorch's eyes too, so that it shares the owner's version counter.
nb::object view_of(nb::handle owner, const Tensor& tensor) {
  const auto address = reinterpret_cast<std::intptr_t>(tensor.data());
  const std::int64_t bytes = nb::cast<std::int64_t>(owner.attr("storage_offset")()) *
                                 nb::cast<std::int64_t>(owner.attr("itemsize")) +
                             address - nb::cast<std::intptr_t>(owner.attr("data_ptr")());
  nb::object base = nb::borrow(owner);
  if (dtype_of(owner.attr("dtype")) != tensor.dtype()) {
    // PyTorch changes the dtype only of a dense, aligned view, which an empty one at 0 is.
    const std::string dtype(name(tensor.dtype()));
    base = owner.attr("as_strided")(nb::make_tuple(0), nb::make_tuple(1), 0)
               .attr("view")(imported_module("torch").attr(dtype.c_str()));
  }
  return base.attr("as_strided")(to_python(tensor.sizes()), to_python(tensor.strides()),
                                 bytes / itemsize(tensor.dtype()));
}

/// These may be called without the GIL, once PyTorch has given a stream and so has started CUDA.
constexpr cuda::Peer as_peer{.current_stream =
                                 [](Device device) {
                                   void* stream = nullptr;
                                   library.exchange->current_work_stream(kDLCUDA, device.index,
                                                                         &stream);
                                   return static_cast<cuda::Stream>(stream);
                                 },
                             .release_cache =
                                 [] {
                                   const nb::gil_scoped_acquire gil;
                                   imported_module("torch").attr("_C").attr("_cuda_emptyCache")();
                                 }};

}  // namespace

bool is_tensor(nb::handle object) {
  if (tensor_type == nullptr && !imported_module("torch.nn")) return false;
  load();
  if (!PyObject_TypeCheck(object.ptr(), tensor_type)) return false;
  if (Py_TYPE(object.ptr()) == tensor_type || object.type().is(library.parameter_type)) return true;
  fail<TypeError>("a {} would lose its meaning here; pass a plain torch.Tensor",
                  class_name(object));
}

bool is_module(nb::handle object) {
  if (tensor_type == nullptr && !imported_module("torch.nn")) return false;
  load();
  return PyObject_TypeCheck(object.ptr(), library.module_type);
}

bool requires_grad(nb::handle tensor) {
  return is_true(PyObject_GetAttr(tensor.ptr(), library.requires_grad.ptr()));
}

bool is_grad_enabled() { return is_true(PyObject_CallNoArgs(library.is_grad_enabled.ptr())); }

void check_no_grad_is_lost(nb::handle tensor) {
  if (requires_grad(tensor) && is_grad_enabled()) {
    fail<RuntimeError>(
        "a tensor requires grad, and no gradient would reach it; call this inside a fused "
        "function, pass tensor.detach(), or call under torch.no_grad()");
  }
}

Tensor borrow(nb::handle tensor) {
  // DLPack would drop this flag, and with it the sign of every element.
  if (is_true(PyObject_CallOneArg(library.is_neg.ptr(), tensor.ptr()))) {
    fail<RuntimeError>("a tensor has its negative bit set; pass tensor.resolve_neg()");
  }
  if (library.exchange == nullptr) {
    check_is_not_transformed(tensor);
    const Tensor shared = dlpack::consume(owner_for(tensor), /*ordered=*/false);
    return borrow_like(shared, shared.data());
  }
  DLTensor description;
  if (library.exchange->dltensor_from_py_object_no_sync(tensor.ptr(), &description) != 0) {
    nb::python_error error;
    check_is_not_transformed(tensor);
    check_is_plain(tensor);
    throw std::move(error);
  }
  // A functionalised tensor gives only its offset. Real addresses are seldom this low, so most
  // calls skip the question.
  constexpr std::uintptr_t largest_likely_offset = std::uintptr_t{1} << 40;
  if (reinterpret_cast<std::uintptr_t>(description.data) < largest_likely_offset) [[unlikely]]
    check_is_not_transformed(tensor);
  return dlpack::borrow(description);
}

cuda::Stream current_stream(Device device) {
  if (library.exchange == nullptr) {
    const nb::object stream =
        nb::module_::import_("torch.cuda").attr("current_stream")(+device.index);
    return cuda::to_stream(nb::cast<std::uintptr_t>(stream.attr("cuda_stream")));
  }
  void* stream = nullptr;
  if (library.exchange->current_work_stream(kDLCUDA, device.index, &stream) != 0) {
    throw nb::python_error();
  }
  cuda::peer.store(&as_peer, std::memory_order_release);
  return static_cast<cuda::Stream>(stream);
}

nb::object owner_for(nb::handle tensor) { return tensor.attr("detach")(); }

void bump_versions(std::span<const nb::handle> tensors) {
  if (tensors.empty()) return;
  const nb::object all =
      build_tuple(tensors.size(), [&](std::size_t i) { return nb::borrow(tensors[i]); });
  checked(PyObject_CallOneArg(library.increment_version.ptr(), all.ptr()));
}

nb::object to_tensor(Tensor tensor) {
  load();
  if (std::ranges::any_of(tensor.strides(), [](std::int64_t stride) { return stride < 0; })) {
    fail<ValueError>("PyTorch has no negative strides, such as {}; clone the result",
                     to_string(tensor.strides()));
  }
  // PyTorch has no read-only tensors either.
  if (tensor.is_read_only()) tensor = tensor.clone();
  const nb::handle owner = torch_owner(tensor);
  if (tensor.device() != Device{} && !(owner && cuda::is_unused(tensor))) {
    // PyTorch's stream waits for our work. Memory that is not its own is freed after that stream's.
    const cuda::Stream stream = current_stream(tensor.device());
    const cuda::StreamScope theirs(tensor.device(), stream);
    if (owner) {
      cuda::use(cuda::Context(tensor.device()), tensor);
    } else {
      cuda::lend(tensor, stream);
    }
  }
  if (owner && tensor.numel() > 0) return view_of(owner, tensor);
  if (library.exchange == nullptr) {
    return library.from_dlpack(dlpack::to_capsule(std::move(tensor), false, false));
  }
  void* result = nullptr;
  library.exchange->managed_tensor_to_py_object_no_sync(dlpack::manage(std::move(tensor)), &result);
  return checked(static_cast<PyObject*>(result));
}

}  // namespace ridgeline::python::torch
