#include "calls/eager.h"

#include "calls/invocation.h"
#include "runtime/eager.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

/// As in PyTorch, an `out` with no elements takes the result's shape.
nb::object finish_out(nb::handle out, nb::object result) {
  if (result.is(out)) return result;
  if (!is_tensor(out))
    fail<ValueError>("out has no elements, and only a ridgeline.Tensor can be resized");
  unwrap(out) = unwrap(result);
  return nb::borrow(out);
}

Kinds kind_of_item(nb::handle item, const ir::Parameter& list) {
  if (list.type == "Numbers") return kinds::number;
  return item.is_none() && list.type == "Indices" ? kinds::none : kinds::tensor;
}

nb::object finish_tuple(const ir::Schema& op, nb::object result) {
  if (!PyTuple_CheckExact(result.ptr()))
    result = result.is_none() ? nb::make_tuple() : nb::make_tuple(result);
  const nb::handle type = result_type(op);
  return type ? type(*result) : result;
}

}  // namespace

// Like the other warm paths, it is flattened: a call of a small function costs more than its body.
[[gnu::flatten]] nb::object call_operator(const OverloadSet& overloads,
                                          const CallArguments& given) {
  if (is_tracing()) [[unlikely]]
    return intercept(overloads, given);
  Match match;
  core::in_context(overloads.name, [&] { match.resolve(overloads, given); });
  const ir::Schema& op = match.op();
  const nb::object list =
      op.spread_list ? nb::object(items_of(match.object(*op.spread_list))) : nb::object();
  const std::span<PyObject* const> items = list ? items_in(list) : std::span<PyObject*>();

  Invocation invocation(1 + items.size() + match.count);
  core::in_context(overloads.name, [&] {
    if (match.out) invocation.add(match.objects[*match.out], kinds::tensor);
    for (std::size_t i = 0; i < match.count; ++i) {
      if (i == op.spread_list) {
        for (PyObject* const item : items)
          invocation.add(item, kind_of_item(item, op.parameters[i]));
      } else if (match.is_given(i)) [[likely]] {
        invocation.add(match.object(i), match.kind(i), match.overflow(i));
      } else {
        invocation.add_default(*op.parameters[i].default_value);
      }
    }
  });
  nb::object result = invocation.run(*runtime::EagerKernel(match.overload(), items.size()));
  if (match.out)
    return core::in_context(overloads.name,
                            [&] { return finish_out(match.objects[*match.out], result); });
  return op.gives_several() ? finish_tuple(op, std::move(result)) : std::move(result);
}

}  // namespace ridgeline::python
