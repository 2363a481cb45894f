// Tensor's view methods.

#include <array>

#include "core/fail.h"
#include "core/recorder.h"
#include "core/tensor_impl.h"
#include "core/views.h"

namespace ridgeline {

[[gnu::tls_model("initial-exec")]] constinit thread_local core::Recorder* core::active_recorder =
    nullptr;

namespace {

using OptionalInt = std::optional<std::int64_t>;

/// Applies a function of views.h to `tensor`, or records the call if it is a placeholder.
template <class Function, class... Parameters>
Tensor apply_view(std::string_view name, Function function, const Tensor& tensor,
                  const Parameters&... parameters) {
  const detail::TensorImpl* const impl = detail::TensorImpl::of(tensor);
  if (impl != nullptr && impl->signature.placeholder && core::active_recorder != nullptr) {
    return core::active_recorder->record(name,
                                         std::array{Argument(tensor), Argument(parameters)...});
  }
  return core::in_context(name, [&] {
    return core::make_view(tensor,
                           function(detail::TensorImpl::checked(tensor).layout(), parameters...));
  });
}

}  // namespace

Tensor Tensor::view(Ints sizes) const { return apply_view("view", core::view, *this, sizes); }

Tensor Tensor::permute(Ints dims) const {
  return apply_view("permute", core::permute, *this, dims);
}

Tensor Tensor::transpose(std::int64_t dim0, std::int64_t dim1) const {
  return apply_view("transpose", core::transpose, *this, dim0, dim1);
}

Tensor Tensor::t() const { return apply_view("t", core::t, *this); }

Tensor Tensor::expand(Ints sizes) const { return apply_view("expand", core::expand, *this, sizes); }

Tensor Tensor::slice(std::int64_t dim, OptionalInt start, OptionalInt end,
                     std::int64_t step) const {
  return apply_view("slice", core::slice, *this, dim, start, end, step);
}

Tensor Tensor::select(std::int64_t dim, std::int64_t index) const {
  return apply_view("select", core::select, *this, dim, index);
}

Tensor Tensor::squeeze() const {
  return apply_view("squeeze", core::squeeze, *this, OptionalInt());
}

Tensor Tensor::squeeze(std::int64_t dim) const {
  return apply_view("squeeze", core::squeeze, *this, OptionalInt(dim));
}

Tensor Tensor::unsqueeze(std::int64_t dim) const {
  return apply_view("unsqueeze", core::unsqueeze, *this, dim);
}

}  // namespace ridgeline
