#include "tracing/trace.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "calls/invocation.h"
#include "calls/kernel.h"
#include "constants.h"
#include "core/read_only.h"
#include "frontend/builder.h"

#include "values.h"

namespace ridgeline::python {

int tracing_threads = 0;

namespace {

thread_local PyObject* tracer = nullptr;

/// The caller keeps the tracer alive. Returns the one before.
nb::object set_tracer(nb::handle next) {
  PyObject* const previous = std::exchange(tracer, next.is_none() ? nullptr : next.ptr());
  tracing_threads += static_cast<int>(tracer != nullptr) - static_cast<int>(previous != nullptr);
  return previous != nullptr ? nb::borrow(previous) : nb::none();
}

class Trace {
 public:
  /// `example` is an array or a number.
  nb::object add_input(const std::string& name, nb::handle example) {
    const Kinds kind = kinds_of(example);
    Invocation invocation(1);
    core::in_context("input " + name, [&] { invocation.add_unchecked(example, kind); });
    return add_argument(name, invocation.arguments().front());
  }

  nb::object add_argument(const std::string& name, const Argument& example) {
    check_is_open();
    return result(builder_.add_input({.name = name, .type = {ir::kind_of(example)}}, example));
  }

  /// Adds a call of an operator, with its arguments as vectorcall has them. Gives a Traced, or a
  /// tuple of them.
  nb::object record(std::string_view name, Style style, const nb::tuple& objects,
                    const nb::tuple& keywords) {
    check_is_open();
    const OverloadSet* const overloads = ops::find_overloads(name, style);
    if (overloads == nullptr) fail<TypeError>("{} is not supported; see \"ridgeline ops\"", name);
    Match match;
    frontend::ValueIds given(match.objects.size());
    core::in_context(name, [&] {
      match.resolve(*overloads,
                    {items_in(objects).data(), objects.size() - keywords.size(), keywords.ptr()});
      for (std::size_t i = 0; i < match.count; ++i) {
        if (match.is_given(i))
          given[match.source[i]] = value_of(match.object(i), match.kind(i), match.overflow(i));
      }
      if (match.out) given[*match.out] = value_of(match.objects[*match.out], kinds::tensor);
    });
    const nb::object value = result(
        builder_.add_call(match, given, {std::string(name), 1, style == Style::internal})[0]);
    return result_type(match.op()) ? result_type(match.op())(*value) : value;
  }

  nb::object finish(const nb::list& outputs) {
    check_is_open();
    frontend::ValueIds ids;
    for (const nb::handle output : outputs) ids.push_back(value_of(output, kinds_of(output)));
    lowered_ = nullptr;
    return wrap(KernelImpl::make(builder_.finish(std::move(ids))));
  }

 private:
  void check_is_open() const {
    if (lowered_ == nullptr)
      fail<RuntimeError>("fuse: a placeholder was kept after its function returned");
  }

  ir::ValueId value_of(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused) {
    if (nb::isinstance<Traced>(object)) {
      const Traced& traced = *nb::inst_ptr<Traced>(object);
      if (traced.trace != id_) fail<RuntimeError>("a placeholder of another trace is used here");
      return traced.id;
    }
    if (kind == kinds::tensor) return capture(object);
    if (kind == kinds::list) return list_of(object);
    return builder_.add_constant(constant_of(object, kind, overflow));
  }

  ir::ValueId list_of(nb::handle list) {
    frontend::ValueIds items;
    for (const nb::handle item : items_of(list)) {
      const Kinds kind = kinds_of(item);
      if ((kind & (kinds::tensor | kinds::number | kinds::none)) == 0) {
        fail<TypeError>("a list cannot hold {}", class_name(item));
      }
      items.push_back(value_of(item, kind));
    }
    return builder_.add_list(std::move(items));
  }

  /// An array that is no input is a constant. It is copied, since Python may write to it later, and
  /// read-only, since it would keep each call's writes.
  ir::ValueId capture(nb::handle array) {
    return builder_.add_captured(core::read_only_view(share(array).clone()));
  }

  nb::object result(ir::ValueId id) {
    const ir::Value value = lowered_->value(id);
    if (value.is_tensor()) {
      const ir::TensorValue& tensor = value.tensor();
      const ir::Buffer& buffer = lowered_->buffer(tensor);
      return nb::cast(Traced{id_, id, kinds::tensor, tensor.dtype, tensor.layout.rank(),
                             core::numel(tensor.layout.sizes), buffer.device,
                             buffer.shift ? buffer.shift->whole : tensor.buffer,
                             std::holds_alternative<ir::FromCaptured>(buffer.origin)});
    }
    if (value.kind() != kinds::list) {
      const bool is_number = (value.kind() & kinds::number) != 0;
      return nb::cast(Traced{.trace = id_,
                             .id = id,
                             .kind = value.kind(),
                             .value = is_number ? value.number().value : Scalar()});
    }
    const std::string label =
        builder_.graph().nodes.back().label + " gave another number of results when it was traced";
    nb::list items;
    for (const ir::ValueId item : builder_.unpack(id, value.items().size(), label)) {
      items.append(result(item));
    }
    return nb::tuple(items);
  }

  static inline std::uint64_t count_ = 0;
  std::uint64_t id_ = ++count_;
  frontend::GraphBuilder builder_;
  const ops::Lowering* lowered_ = &builder_.lower_while_building();  ///< null once it is finished
};

/// For each node of a graph with no branch, the defaults of the parameters that it leaves out.
nb::list omitted_arguments(nb::handle kernel) {
  nb::list all;
  for (const ir::Node& node : KernelImpl::of(kernel_of(kernel)).graph.nodes) {
    const ir::Overload overload = std::get<ir::OperatorCall>(node.operation).overload;
    const std::vector<ir::Parameter>& parameters = overload.op->parameters;
    nb::dict omitted;
    for (std::size_t i = node.arguments.size() - (overload.form == ir::Form::out ? 1 : 0);
         i < parameters.size(); ++i) {
      omitted[nb::cast(parameters[i].name)] =
          to_python(parameters[i].default_value.value_or(ir::Value()));
    }
    all.append(omitted);
  }
  return all;
}

}  // namespace

Kinds input_kind_of_uncommon(nb::handle object) {
  if (PyLong_CheckExact(object.ptr())) {
    int excess = 0;
    PyLong_AsLongLongAndOverflow(object.ptr(), &excess);
    return excess == 0 ? kinds::integer : 0;
  }
  if (family_of(object)) return kinds::tensor;
  const nb::object number = numpy::plain_number(object);
  return number ? input_kind(number) : 0;
}

nb::handle current_tracer() { return tracer; }

nb::object add_input(nb::handle trace, const Argument& example) {
  return nb::cast<Trace&>(trace).add_argument("operand", example);
}

nb::object intercept(const OverloadSet& overloads, const CallArguments& given) {
  nb::dict keywords;
  for (std::size_t k = 0; k < given.keyword_count(); ++k) {
    keywords[nb::handle(PyTuple_GET_ITEM(given.keywords, k))] =
        nb::handle(given.objects[given.positional + k]);
  }
  return current_tracer().attr("call")(overloads.name, tuple_of({given.objects, given.positional}),
                                       keywords, overloads.style);
}

void bind_trace(nb::module_& module) {
  nb::enum_<Style>(module, "Style")
      .value("function", Style::function)
      .value("method", Style::method)
      .value("internal", Style::internal);
  nb::class_<Traced>(module, "Traced")
      .def_prop_ro("kind", [](const Traced& self) { return kind_names(self.kind).front(); })
      .def_prop_ro("dtype", [](const Traced& self) { return dtype_object(self.dtype); })
      .def_prop_ro("device", [](const Traced& self) { return device_object(self.device); })
      .def_prop_ro("value", [](const Traced& self) { return to_python(self.value); })
      .def_ro("rank", &Traced::rank)
      .def_ro("numel", &Traced::numel)
      .def_ro("buffer", &Traced::buffer)
      .def_ro("is_constant", &Traced::is_constant);
  nb::class_<Trace>(module, "Trace")
      .def(nb::init<>())
      .def("add_input", &Trace::add_input)
      .def("record", &Trace::record)
      .def("finish", &Trace::finish);
  module.def("omitted_arguments", omitted_arguments);
  module.def("set_tracer", set_tracer, nb::arg().none());
  module.def("current_tracer", [] { return tracer != nullptr ? nb::borrow(tracer) : nb::none(); });
  module.def(
      "kind_names", [](nb::handle object) { return kind_names(kinds_of(object)); },
      nb::arg().none());
  module.def(
      "is_input", [](nb::handle object) { return input_kind(object) != 0; }, nb::arg().none());
  module.def("check_call", [](nb::handle kernel, const nb::tuple& objects) {
    Invocation invocation(objects.size());
    for (const nb::handle object : objects) invocation.add_unchecked(object, kinds_of(object));
    invocation.prepare(KernelImpl::of(kernel_of(kernel)));
  });
  module.def(
      "family_of",
      [](nb::handle object) {
        const std::optional<Family> family = family_of(object);
        return family ? nb::cast(name(*family)) : nb::none();
      },
      nb::arg().none());
}

}  // namespace ridgeline::python
