// Showing a call in torch.profiler.
#pragma once

#include "bridge.h"

namespace ridgeline::python::torch {

/// One lookup in a dict. PyTorch must have been imported.
bool is_profiling();

/// An event that lasts as long as this object.
class ProfiledRange {
 public:
  explicit ProfiledRange(nb::handle name);
  ProfiledRange(const ProfiledRange&) = delete;
  ~ProfiledRange();

 private:
  nb::object event_;
};

}  // namespace ridgeline::python::torch
