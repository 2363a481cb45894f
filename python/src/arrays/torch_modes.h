// PyTorch's modes that follow its own operators, and so would miss ours.
#pragma once

#include "bridge.h"

namespace ridgeline::python::torch {

/// The modes that are on during one call. PyTorch must have been imported.
class Modes {
 public:
  /// Throws while `torch.jit.trace` or `make_fx` records this thread, since they would take our
  /// result for a constant.
  Modes();

  /// Throws if a mode has attached something to the tensor that our result would lack: a tangent of
  /// forward-mode differentiation, or the wrapper of a `torch.func` transform.
  void check(nb::handle tensor) const {
    if (has_dual_level_ || has_transforms_) [[unlikely]]
      check_closely(tensor);
  }

 private:
  void check_closely(nb::handle tensor) const;

  bool has_dual_level_;
  bool has_transforms_;
};

}  // namespace ridgeline::python::torch
