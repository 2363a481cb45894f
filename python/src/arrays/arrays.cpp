#include "arrays/arrays.h"

#include <algorithm>
#include <array>

#include "arrays/dlpack.h"
#include "arrays/torch_modes.h"
#include "core/gpu/context.h"
#include "errors.h"

namespace ridgeline::python {
namespace {

constexpr std::array<std::string_view, 3> family_names{"ridgeline", "numpy", "torch"};

}  // namespace

std::string_view name(Family family) { return family_names[static_cast<std::size_t>(family)]; }

Family family_named(std::string_view name) {
  return static_cast<Family>(std::ranges::find(family_names, name) - family_names.begin());
}

std::optional<Family> family_of(nb::handle object) {
  if (const std::optional<Family> family = known_family(object)) return family;
  if (numpy::is_array(object)) return Family::numpy;
  if (torch::is_tensor(object)) return Family::torch;
  return std::nullopt;
}

Borrowed::Borrowed(nb::handle array, Family family) : array_(array), family_(family) {
  if (family == Family::torch) {
    tensor_ = torch::borrow(array);
    return;
  }
  tensor_ = numpy::borrow(array);
  if (tensor_.defined()) [[likely]]
    return;
  const nb::object copy = numpy::plain_copy(array);
  tensor_ = numpy::borrow(copy);
  array_ = copy;
  keep();
}

void Borrowed::keep() {
  if (!array_) return;
  set_owner(tensor_, family_ == Family::torch ? torch::owner_for(array_) : nb::borrow(array_),
            family_);
  array_ = {};
}

Tensor share(nb::handle object) {
  const std::optional<Family> family = family_of(object);
  if (!family) return dlpack::consume(object);
  if (family == Family::ridgeline) return with_elements(object);
  if (family == Family::torch && torch::requires_grad(object)) {
    fail<RuntimeError>(
        "the tensor requires grad, and no gradient would reach it; pass tensor.detach()");
  }
  if (family == Family::torch) torch::Modes().check(object);
  if (family == Family::numpy && !numpy::borrow(object).defined()) {
    fail<ValueError>(
        "the array has swapped bytes, or strides that are no whole number of elements, so it "
        "cannot be shared; ridgeline.tensor copies it");
  }
  Borrowed borrowed(object, *family);
  borrowed.keep();
  if (const Device device = borrowed.tensor().device(); device != Device{}) {
    const cuda::Context context(device);
    context.order(context.stream, torch::current_stream(device));
  }
  return borrowed.tensor();
}

}  // namespace ridgeline::python
