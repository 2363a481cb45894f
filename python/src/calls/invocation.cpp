#include "calls/invocation.h"

#include "arrays/torch_results.h"
#include "calls/gil.h"
#include "constants.h"
#include "core/gpu/deferred.h"
#include "ridgeline/cuda.h"
#include "values.h"

namespace ridgeline::python {

using detail::TensorImpl;

void Invocation::rewind(const Mark& mark) {
  const auto shorten = [](auto& list, std::size_t size) {
    list.erase(list.begin() + static_cast<std::ptrdiff_t>(size), list.end());
  };
  shorten(arguments_, mark.arguments);
  shorten(objects_, mark.arguments);
  shorten(borrowed_, mark.borrowed);
  torch_gpu_ = mark.torch_gpu;
}

Argument Invocation::convert(nb::handle object, Kinds kind, Overflow overflow) {
  switch (kind) {
    case kinds::tensor: {
      const std::optional<Family> family = family_of(object);
      if (!family) fail<TypeError>("needs an array, but was given {}", class_name(object));
      if (!family_) family_ = family;
      if (*family == Family::torch) {
        if (!torch_modes_) torch_modes_.emplace();
        torch_modes_->check(object);
      }
      const Borrowed& borrowed = borrowed_.emplace_back(object, *family);
      if (borrowed.has_owner()) objects_.back() = nullptr;
      if (*family == Family::torch && borrowed.tensor().device() != Device{}) {
        torch_gpu_ = borrowed.tensor().device();
      }
      return borrowed.tensor();
    }
    case kinds::none:
      return {};
    case kinds::list:
      return Ints(lists_.emplace_back(ints_of(object)));
    case kinds::text:
      return utf8(object);
    case kinds::dtype:
      return *dtype_of(object);
    case kinds::device:
      return *device_of(object);
    case kinds::memory_format:
      return *memory_format_of(object);
    default:
      return number_of(object, overflow);
  }
}

runtime::Executable& Invocation::prepare(const KernelImpl& kernel) const {
  {
    const WithoutGil compiling;
    runtime::prepare(kernel, arguments());
  }
  runtime::Executable* const plan = runtime::find_executable(kernel, arguments());
  ensure(plan != nullptr, "a new plan to serve its own call");
  return *plan;
}

Invocation::List<nb::handle> Invocation::written_torch_tensors(
    const runtime::Executable& plan) const {
  List<nb::handle> tensors;
  if (torch::tensor_type == nullptr) return tensors;
  for (const std::size_t position : plan.effects().written_arguments) {
    const nb::handle object = objects_[position];
    const nb::handle tensor = is_tensor(object)                    ? torch_owner(unwrap(object))
                              : family_of(object) == Family::torch ? object
                                                                   : nb::handle();
    if (tensor) tensors.push_back(tensor);
  }
  return tensors;
}

bool Invocation::wants_torch_results(const runtime::Executable& plan) const {
  if (plan.effects().new_results.empty() || plan.device() != torch_gpu_) return false;
  const auto is_torch = [&](std::optional<Family> own) {
    return (own ? own : family_) == Family::torch;
  };
  return result_families_.empty() ? is_torch({}) : std::ranges::all_of(result_families_, is_torch);
}

nb::object Invocation::result(std::size_t position, Tensor output) {
  const std::optional<Family> own =
      result_families_.empty() ? std::nullopt : result_families_[position];
  for (std::size_t i = 0; !own && i < arguments_.size(); ++i) {
    if (arguments_[i].kind() == Argument::Kind::tensor && objects_[i] != nullptr &&
        TensorImpl::of(arguments_[i].tensor()) == TensorImpl::of(output)) {
      return nb::borrow(objects_[i]);
    }
  }
  for (Borrowed& borrowed : borrowed_) borrowed.settle();
  return to_python(std::move(output), own.value_or(family_.value_or(Family::ridgeline)));
}

[[gnu::flatten]] nb::object Invocation::run_in_general(const KernelImpl& kernel,
                                                       Generator* generator,
                                                       runtime::Executable* found) {
  if (cuda::any_deferred.load(std::memory_order_relaxed)) [[unlikely]] {
    cuda::release_finished();
    found = runtime::find_executable(kernel, arguments());
  }
  std::optional<cuda::StreamScope> stream;
  std::optional<torch::Results> results;
  if (torch_gpu_) {
    stream.emplace(*torch_gpu_, torch::current_stream(*torch_gpu_));
    found = runtime::find_executable(kernel, arguments());
    if (found == nullptr) found = &prepare(kernel);
    if (wants_torch_results(*found)) {
      results.emplace(found->effects().new_results, found->device());
      found = runtime::find_executable(kernel, arguments());
    }
  }
  // No Python code may run while `plan` is in use: a call that it made could evict the plan.
  runtime::Executable& plan = found != nullptr ? *found : prepare(kernel);
  const List<nb::handle> written = written_torch_tensors(plan);
  const auto bump_versions = [&] { torch::bump_versions({written.data(), written.size()}); };
  if (plan.is_direct() && !plan.effects().is_long) {
    Tensor output = plan.run_direct(arguments());
    bump_versions();
    return result(0, std::move(output));
  }

  List<Tensor> outputs(plan.output_count());
  try {
    const core::HostedThreads threads(family_ == Family::torch ? torch::threads() : nullptr);
    std::optional<WithoutGil> running;
    if (plan.effects().is_long) running.emplace();
    runtime::GpuCall on_gpu{.asserts = torch_gpu_.has_value()};
    if (results) on_gpu.results = results->tensors();
    if (plan.device() != Device{}) on_gpu.drawn_seed = drawn_seed_;
    plan.run(kernel.graph, arguments(), generator, outputs.data(), on_gpu);
  } catch (const std::exception&) {
    bump_versions();  // Some elements may have been written.
    throw;
  }
  bump_versions();
  if (outputs.empty()) return nb::none();
  const auto deliver = [&](std::size_t i) {
    nb::object claimed = results ? results->claim(outputs[i]) : nb::object();
    return claimed ? claimed : result(i, std::move(outputs[i]));
  };
  return outputs.size() == 1 ? deliver(0) : build_tuple(outputs.size(), deliver);
}

ir::Value constant_of(nb::handle object, Kinds kind, Overflow overflow) {
  Invocation invocation(1);
  invocation.add(object, (kind & kinds::text) != 0 ? kinds::text : kind, overflow);
  return ir::make_constant(invocation.arguments().front());
}

}  // namespace ridgeline::python
