// One call from Python: its arguments as the engine takes them, and its results as Python's.
#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>

#include "calls/kinds.h"
#include "runtime/dispatch.h"
#include "runtime/executable.h"

namespace ridgeline::python {

/// Allocates nothing for up to 12 arguments. The objects that are added must outlive it.
class Frame {
 public:
  /// At most `capacity` arguments may be added, since they point into this frame.
  explicit Frame(std::size_t capacity) {
    if (capacity > inline_capacity) [[unlikely]]
      reserve(capacity);
  }
  Frame(const Frame&) = delete;

  /// `kind` is one of those that `kinds_of` gives for the object.
  void add(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused) {
    objects_.push_back(object.ptr());
    if (is_tensor(object)) [[likely]] {
      arguments_.emplace_back(unwrap(object));
      if (!family_) family_ = Family::ridgeline;
    } else {
      arguments_.push_back(convert(object, kind, overflow));
    }
  }

  std::span<const Argument> arguments() const { return {arguments_.data(), arguments_.size()}; }

  /// Gives None, one array or a tuple, by the number of outputs. They are of the first array
  /// argument's family, and an output that is an argument is that very object.
  nb::object run(const runtime::KernelImpl& kernel, Generator* generator = nullptr) {
    runtime::Executable* const plan = runtime::find_executable(kernel, arguments());
    if (plan == nullptr || !plan->is_direct() || plan->effects().is_long ||
        !plan->effects().written_arguments.empty() || !borrowed_.empty()) {
      return run_in_general(kernel, generator, plan);
    }
    return wrap(plan->run_direct(arguments()));
  }

 private:
  static constexpr std::size_t inline_capacity = 12;
  template <class T>
  using List = boost::container::small_vector<T, inline_capacity>;

  void reserve(std::size_t capacity);
  Argument convert(nb::handle object, Kinds kind, Overflow overflow);
  nb::object run_in_general(const runtime::KernelImpl& kernel, Generator* generator,
                            runtime::Executable* plan);
  runtime::Executable& prepare(const runtime::KernelImpl& kernel) const;
  List<nb::handle> written_torch_tensors(const runtime::Executable& plan) const;
  nb::object result(Tensor output);

  List<Argument> arguments_;
  List<PyObject*> objects_;  ///< for each argument; null for an array that had to be copied
  List<Borrowed> borrowed_;
  List<core::Dims> lists_;
  std::optional<Family> family_;
  std::optional<Device> torch_gpu_;  ///< of any torch.Tensor, whose stream the call then follows
};

}  // namespace ridgeline::python
