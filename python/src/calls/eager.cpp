#include "calls/eager.h"

#include "calls/frame.h"
#include "frontend/eager_graph.h"
#include "runtime/eager.h"
#include "tracing/trace.h"
#include "values.h"

namespace ridgeline::python {
namespace {

void add_parameter(Frame& frame, const Match& match, std::size_t i) {
  frame.add(match.objects[i], match.kinds[i], match.signature->parameters[i].overflow);
}

/// As in PyTorch, an `out` with no elements takes the result's shape.
nb::object finish_out(nb::handle out, nb::object result) {
  if (result.is(out)) return result;
  if (!is_tensor(out)) {
    fail<ValueError>("out has no elements, and only a ridgeline.Tensor can be resized");
  }
  unwrap(out) = unwrap(result);
  return nb::borrow(out);
}

nb::object finish_tuple(const Signature& signature, nb::object result) {
  if (!PyTuple_CheckExact(result.ptr())) {
    result = result.is_none() ? nb::make_tuple() : nb::make_tuple(result);
  }
  return signature.result_type ? signature.result_type(*result) : result;
}

const runtime::KernelImpl& kernel_for(Signature& signature, ir::Form form, std::size_t length) {
  auto& kernels = signature.other_kernels;
  if (const auto found = kernels.find({form, length}); found != kernels.end()) return found->second;
  return kernels
      .try_emplace({form, length}, frontend::eager_graph({signature.overload.op, form}, length))
      .first->second;
}

/// Any call, with `out`, a list of tensors or several results.
[[gnu::noinline]] nb::object run_in_general(const Callable& callable, const Match& match) {
  Signature& signature = *match.signature;
  const nb::tuple tensors = signature.takes_tensors ? items_of(match.objects[0]) : nb::tuple();
  Frame frame(1 + tensors.size() + match.count);
  core::in_context(callable.name, [&] {
    if (match.out != nullptr) frame.add(match.out, kinds::tensor);
    for (const nb::handle item : tensors) frame.add(item, kinds::tensor);
    for (std::size_t i = signature.takes_tensors ? 1 : 0; i < match.count; ++i) {
      add_parameter(frame, match, i);
    }
  });
  const ir::Form form = match.out != nullptr ? ir::Form::out : signature.overload.form;
  nb::object result =
      frame.run(tensors.size() > runtime::max_short_list
                    ? *runtime::kernel_for_long_list({signature.overload.op, form}, tensors.size())
                    : kernel_for(signature, form, tensors.size()));
  if (match.out != nullptr) {
    return core::in_context(callable.name, [&] { return finish_out(match.out, result); });
  }
  return signature.gives_tuple ? finish_tuple(signature, std::move(result)) : result;
}

}  // namespace

nb::object call_operator(const Callable& callable, const Given& given) {
  if (is_tracing()) [[unlikely]]
    return intercept(callable, given);
  Match match;
  Frame frame(max_parameters);
  const bool is_plain = core::in_context(callable.name, [&] {
    find_match(callable, given, match);
    if (match.out != nullptr || match.signature->takes_tensors || match.signature->gives_tuple)
      return false;
    for (std::size_t i = 0; i < match.count; ++i) add_parameter(frame, match, i);
    return true;
  });
  return is_plain ? frame.run(match.signature->kernel) : run_in_general(callable, match);
}

}  // namespace ridgeline::python
