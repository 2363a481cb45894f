// Views that no operator may write to.
#pragma once

#include "core/tensor_impl.h"

namespace ridgeline::core {

inline Tensor read_only_view(const Tensor& tensor) {
  const detail::TensorImpl& impl = detail::TensorImpl::checked(tensor);
  Signature signature = impl.signature;
  signature.read_only = true;
  return Blueprint(signature, impl.layout(), 0).view_of(tensor);
}

}  // namespace ridgeline::core
