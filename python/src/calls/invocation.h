// One call from Python: its arguments as the engine takes them, and its results as Python's.
#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>

#include "arrays/torch_modes.h"
#include "calls/kinds.h"
#include "runtime/dispatch.h"
#include "runtime/executable.h"

namespace ridgeline::python {

/// Allocates nothing for up to 12 arguments. The objects that are added must outlive it.
class Invocation {
 public:
  /// At most `capacity` arguments may be added, since they point into this invocation.
  explicit Invocation(std::size_t capacity) {
    if (capacity <= inline_capacity) [[likely]]
      return;
    borrowed_.reserve(capacity);
    lists_.reserve(capacity);
  }
  Invocation(const Invocation&) = delete;

  /// `kind` is one of those that `kinds_of` gives for the object.
  void add(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused) {
    add_unchecked(object, kind, overflow);
    if (kind == kinds::tensor && is_torchs(object)) torch::check_no_grad_is_lost(object);
  }

  /// The same, but a tensor may require grad. The tracer has seen how the function uses it.
  void add_unchecked(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused) {
    objects_.emplace_back(object.ptr());
    if (is_tensor(object)) [[likely]] {
      arguments_.emplace_back(with_elements(object));
      if (!family_) family_ = Family::ridgeline;
    } else if (kind == kinds::floating && PyFloat_CheckExact(object.ptr())) {
      arguments_.emplace_back(Scalar(PyFloat_AS_DOUBLE(object.ptr())));
    } else {
      arguments_.emplace_back(convert(object, kind, overflow));
    }
  }

  /// A parameter's default, which is None, a number or text.
  void add_default(const ir::Value& value) {
    objects_.emplace_back(Py_None);
    const auto* const text = std::get_if<std::string>(&value);
    arguments_.emplace_back(text              ? Argument(*text)
                            : value.is_none() ? Argument()
                                              : value.number().value);
  }

  /// Replaces the plain number at `position` by a seed that was drawn for this call.
  void set_seed(std::size_t position, nb::handle seed) {
    arguments_[position] = number_of(seed);
    drawn_seed_ = position;
  }

  /// How much has been added, so that later arrays and numbers can be taken back.
  struct Mark {
    std::size_t arguments;
    std::size_t borrowed;
    std::optional<Device> torch_gpu;
  };
  Mark mark() const { return {arguments_.size(), borrowed_.size(), torch_gpu_}; }
  void rewind(const Mark& mark);

  /// Makes the results this family's, in place of the first array's.
  void set_family(Family family) { family_ = family; }

  /// Makes each result that has a family here a new object of it, even if it equals an argument.
  void set_result_families(std::span<const std::optional<Family>> families) {
    result_families_ = families;
  }

  /// Whether the array last added, which is `array`, is a torch.Tensor.
  bool is_torchs(nb::handle array) const {
    return !is_tensor(array) && borrowed_.back().family() == Family::torch;
  }

  /// Whether the array last added had to be copied, as one with swapped bytes is.
  bool is_last_a_copy() const { return objects_.back() == nullptr; }

  std::span<const Argument> arguments() const { return {arguments_.data(), arguments_.size()}; }

  /// Makes this thread's plan for the call.
  runtime::Executable& prepare(const KernelImpl& kernel) const;

  /// Gives None, one array or a tuple, by the number of outputs. They are of the first array
  /// argument's family, and an output that is an argument is that very object.
  nb::object run(const KernelImpl& kernel, Generator* generator = nullptr) {
    return run(kernel, generator, runtime::find_executable(kernel, arguments()));
  }

  /// The same, given what `find_executable` has just returned.
  nb::object run(const KernelImpl& kernel, Generator* generator, runtime::Executable* plan) {
    if (plan == nullptr || !plan->is_direct() || plan->effects().is_long ||
        !plan->effects().written_arguments.empty() || !borrowed_.empty() ||
        family_.value_or(Family::ridgeline) != Family::ridgeline) {
      return run_in_general(kernel, generator, plan);
    }
    return wrap(plan->run_direct(arguments()));
  }

 private:
  static constexpr std::size_t inline_capacity = 12;
  template <class T>
  using List = boost::container::small_vector<T, inline_capacity>;

  Argument convert(nb::handle object, Kinds kind, Overflow overflow);
  nb::object run_in_general(const KernelImpl& kernel, Generator* generator,
                            runtime::Executable* plan);
  List<nb::handle> written_torch_tensors(const runtime::Executable& plan) const;
  bool wants_torch_results(const runtime::Executable& plan) const;
  nb::object result(std::size_t position, Tensor output);

  List<Argument> arguments_;
  List<PyObject*> objects_;  ///< for each argument; null for an array that had to be copied
  List<Borrowed> borrowed_;
  List<Dims> lists_;
  std::optional<Family> family_;
  std::span<const std::optional<Family>> result_families_;
  std::optional<std::size_t> drawn_seed_;
  std::optional<torch::Modes> torch_modes_;
  std::optional<Device> torch_gpu_;  ///< of any torch.Tensor, whose stream the call then follows
};

/// Any argument but an array, as a graph's constant.
ir::Value constant_of(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused);

}  // namespace ridgeline::python
