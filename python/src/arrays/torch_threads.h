// PyTorch's OpenMP threads, which spin after each of its operators.
#pragma once

#include "core/thread_host.h"

namespace ridgeline::python::torch {

/// Null if this PyTorch has no OpenMP. Call it only once PyTorch is loaded.
const core::ThreadHost* threads();

}  // namespace ridgeline::python::torch
