// Showing a call in torch.profiler.
#pragma once

#include "bridge.h"

namespace ridgeline::python::torch {

/// Until this is called with PyTorch imported, `is_profiling` is false.
void follow_profiler();

/// Asking PyTorch takes a tenth of a small call's time, so this says when that is worth it.
extern bool may_be_profiling;
bool ask_if_profiling();

inline bool is_profiling() { return may_be_profiling && ask_if_profiling(); }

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
