#include "arrays/torch_modes.h"

#include "arrays/module_variable.h"
#include "errors.h"

namespace ridgeline::python::torch {
namespace {

/// Every call asks these, so they are cheap. The variables hold for the whole process, and only say
/// when the exact, slower question is worth asking.
struct Signs {
  nb::handle is_jit_tracing =
      nb::getattr(nb::module_::import_("torch._C"), "_is_tracing").release();
  nb::handle is_transformed =
      nb::getattr(nb::module_::import_("torch._C._functorch"), "is_functorch_wrapped_tensor")
          .release();
  ModuleVariable is_in_dispatch_mode{"torch.utils._python_dispatch", "_is_in_torch_dispatch_mode"};
  ModuleVariable dual_level{"torch.autograd.forward_ad", "_current_level"};
};

const Signs& signs() {
  // The GIL guards it. A static's own lock could deadlock with an import.
  static const Signs* known = nullptr;
  if (known == nullptr) [[unlikely]]
    known = new Signs;
  return *known;
}

[[noreturn]] void refuse_recording(std::string_view recorder) {
  fail<RuntimeError>(
      "{} cannot see Ridgeline's operators, and would record their result as a constant; give it "
      "the undecorated function, in PyTorch's spelling",
      recorder);
}

}  // namespace

Modes::Modes() : has_dual_level_(PyLong_AsLong(signs().dual_level.get().ptr()) >= 0) {
  if (checked(PyObject_CallNoArgs(signs().is_jit_tracing.ptr())).ptr() == Py_True) {
    refuse_recording("torch.jit.trace");
  }
  if (signs().is_in_dispatch_mode.get().ptr() == Py_False) [[likely]]
    return;
  const nb::module_ proxies = nb::module_::import_("torch.fx.experimental.proxy_tensor");
  if (!proxies.attr("get_proxy_mode")().is_none()) refuse_recording("make_fx");
}

void check_is_not_transformed(nb::handle tensor) {
  if (nb::cast<bool>(signs().is_transformed(tensor))) {
    fail<RuntimeError>(
        "a tensor belongs to a transform of torch.func, such as vmap or grad, which cannot see "
        "Ridgeline's operators");
  }
}

void Modes::check_has_no_tangent(nb::handle tensor) {
  check_is_not_transformed(tensor);
  const nb::object dual =
      nb::module_::import_("torch.autograd.forward_ad").attr("unpack_dual")(tensor);
  if (!dual.attr("tangent").is_none()) {
    fail<RuntimeError>(
        "a tensor has a forward-mode tangent, which would not reach the result; pass "
        "tensor.detach()");
  }
}

}  // namespace ridgeline::python::torch
