// Results on a GPU in memory from PyTorch's own allocator. `record_stream` ignores any other, and
// PyTorch could neither count it nor reuse it.
#pragma once

#include <boost/container/small_vector.hpp>

#include "bridge.h"
#include "runtime/executable.h"

namespace ridgeline::python::torch {

/// One call's new tensors, which belong to PyTorch's current stream.
class Results {
 public:
  /// It runs Python code, so it copies `wanted` first.
  Results(std::span<const runtime::NewResult> wanted, Device device);

  /// For `Executable::run`. They keep nothing alive.
  std::span<const Tensor> tensors() const { return {tensors_.data(), tensors_.size()}; }

  /// PyTorch's object, if `output` is one of the tensors. Otherwise null; and if it is a view of
  /// one, that keeps its object alive from now on.
  nb::object claim(const Tensor& output) const;

 private:
  boost::container::small_vector<nb::object, 4> objects_;
  boost::container::small_vector<Tensor, 4> tensors_;
};

}  // namespace ridgeline::python::torch
