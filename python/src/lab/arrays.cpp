// Anyone's arrays as tensors, and plain operations on their memory that need no code generator.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings.h"
#include "core/plain.h"
#include "lab/cases/copies.h"
#include "lab/cases/poison.h"
#include "ridgeline/factories.h"

namespace ridgeline::python {

using namespace nb::literals;

namespace {

bool same_bits(const Tensor& a, const Tensor& b) {
  const std::int64_t width = itemsize(a.dtype());
  bool same = true;
  lab::for_each_run(a, b, [&](const lab::Run& run) {
    const bool dense = run.a_step == width && run.b_step == width;
    const std::int64_t at_once = dense ? run.length : 1;
    for (std::int64_t i = 0; same && i < run.length; i += at_once) {
      same = std::memcmp(run.a + i * run.a_step, run.b + i * run.b_step, at_once * width) == 0;
    }
  });
  return same;
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::enum_<Family>(module, "Family")
      .value("ridgeline", Family::ridgeline)
      .value("numpy", Family::numpy)
      .value("torch", Family::torch);
  module.def("family_of", bridge().family_of, "value"_a.none());
  module.def("share", bridge().share, "array"_a.none());
  module.def("to_family", bridge().to_python, "tensor"_a, "family"_a);
  module.def(
      "dtype_name",
      [](nb::handle value) {
        const std::optional<DType> dtype = bridge().dtype_of(value);
        return dtype ? std::optional(name(*dtype)) : std::nullopt;
      },
      "value"_a.none());

  module.def(
      "copies", [](const std::vector<Tensor>& tensors) { return lab::host_copy(tensors); },
      "tensors"_a, "Copies with the same strides, alignment and overlaps.");
  module.def("same_bits", same_bits, "tensor"_a, "its_copy"_a);
  module.def(
      "fill", [](const Tensor& tensor, std::int64_t value) { core::plain_fill(tensor, value); },
      "tensor"_a, "value"_a);
  module.def(
      "overlap",
      [](const Tensor& a, const Tensor& b) {
        return lab::footprint_of(a).overlaps(lab::footprint_of(b));
      },
      "a"_a, "b"_a);
  module.def(
      "read_only_view",
      [](const Tensor& tensor) {
        return from_blob(tensor.data(), tensor.sizes(), tensor.dtype(),
                         {.strides = tensor.strides(),
                          .device = tensor.device(),
                          .read_only = true,
                          .release = [tensor] {}});
      },
      "tensor"_a);
  module.def(
      "owns_memory_alone",
      [](const Tensor& tensor) {
        // One reference is the Python object's, and the other is this argument.
        return lab::has_our_memory(tensor) && !lab::is_seen_by_others(tensor, /*references=*/2);
      },
      "tensor"_a, "Whether no other tensor, and no other library, leads to its memory.");
  module.def(
      "is_read_only", [](const Tensor& tensor) { return tensor.is_read_only(); }, "tensor"_a);
}

}  // namespace ridgeline::python
