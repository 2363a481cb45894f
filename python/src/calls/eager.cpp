#include "calls/eager.h"

#include "calls/invocation.h"
#include "runtime/eager.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

/// Adds the parameters from `first` on, with defaults where the call left gaps.
[[gnu::always_inline]] inline void add_parameters(Invocation& invocation, const Match& match,
                                                  std::size_t first) {
  for (std::size_t i = first; i < match.count; ++i) {
    if (!match.is_given(i)) [[unlikely]] {
      invocation.add_default(*match.op().parameters[i].default_value);
    } else {
      const Kinds kind = match.kind(i);
      invocation.add(match.object(i), kind,
                     kind == kinds::integer ? match.overflow(i) : Overflow::refused);
    }
  }
}

/// As in PyTorch, an `out` with no elements takes the result's shape.
nb::object finish_out(nb::handle out, nb::object result) {
  if (result.is(out)) return result;
  if (!is_tensor(out))
    fail<ValueError>("out has no elements, and only a ridgeline.Tensor can be resized");
  unwrap(out) = unwrap(result);
  return nb::borrow(out);
}

nb::object finish_tuple(const ir::Schema& op, nb::object result) {
  if (!PyTuple_CheckExact(result.ptr()))
    result = result.is_none() ? nb::make_tuple() : nb::make_tuple(result);
  const nb::handle type = result_type(op);
  return type ? type(*result) : result;
}

/// Any call, with `out`, a list of tensors or several results.
[[gnu::noinline]] nb::object run_in_general(std::string_view name, const Match& match) {
  const bool takes_tensors = match.op().takes_tensors;
  const nb::tuple tensors = takes_tensors ? items_of(match.object(0)) : nb::tuple();
  Invocation invocation(1 + tensors.size() + match.count);
  core::in_context(name, [&] {
    if (match.out) invocation.add(match.objects[*match.out], kinds::tensor);
    for (const nb::handle item : tensors) invocation.add(item, kinds::tensor);
    add_parameters(invocation, match, takes_tensors ? 1 : 0);
  });
  nb::object result = invocation.run(*runtime::EagerKernel(match.overload(), tensors.size()));
  if (match.out)
    return core::in_context(name, [&] { return finish_out(match.objects[*match.out], result); });
  return match.op().gives_several() ? finish_tuple(match.op(), std::move(result)) : result;
}

}  // namespace

nb::object call_operator(const OverloadSet& overloads, const CallArguments& given) {
  if (is_tracing()) [[unlikely]]
    return intercept(overloads, given);
  Match match;
  Invocation invocation(ops::max_parameters);
  const bool is_plain = core::in_context(overloads.name, [&] {
    match.resolve(overloads, given);
    if (match.out || match.op().takes_tensors || match.op().gives_several()) return false;
    add_parameters(invocation, match, 0);
    return true;
  });
  return is_plain ? invocation.run(*runtime::EagerKernel(match.signature->overload))
                  : run_in_general(overloads.name, match);
}

}  // namespace ridgeline::python
