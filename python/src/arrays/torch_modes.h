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

  /// Throws if the tensor has a tangent of forward-mode differentiation, which our result would
  /// lack.
  void check(nb::handle tensor) const {
    if (has_dual_level_) [[unlikely]]
      check_has_no_tangent(tensor);
  }

 private:
  static void check_has_no_tangent(nb::handle tensor);

  bool has_dual_level_;
};

/// Throws for the wrapper that a transform of `torch.func` puts around a tensor. It has no memory,
/// so this need only be asked of a tensor whose memory cannot be found.
void check_is_not_transformed(nb::handle tensor);

}  // namespace ridgeline::python::torch
