#include "tracing/trace.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "calls/frame.h"
#include "calls/kernel.h"
#include "constants.h"
#include "ops/lowering.h"
#include "ops/table.h"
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
  /// `examples` has an array or a number for each input.
  Trace(const std::vector<std::string>& names, const nb::tuple& examples) {
    static std::uint64_t count = 0;
    id_ = ++count;
    preview_.emplace(graph_);
    for (std::size_t i = 0; i < names.size(); ++i) add_input(names[i], examples[i]);
  }
  Trace(const Trace&) = delete;

  nb::object add_input(const std::string& name, nb::handle example) {
    check_is_open();
    const Kinds kind = kinds_of(example);
    Frame frame(1);
    core::in_context("input " + name, [&] { frame.add_captured(example, kind); });
    graph_.inputs.push_back({name, graph_.add_value(), {kind}});
    preview_->bind_last_input(frame.arguments().front());
    return result(graph_.inputs.back().value);
  }

  nb::list inputs() {
    check_is_open();
    nb::list values;
    for (const ir::Input& input : graph_.inputs) values.append(result(input.value));
    return values;
  }

  /// Adds a call of an operator, with its arguments as vectorcall has them. Gives a Traced, or a
  /// tuple of them.
  nb::object record(std::string_view name, Style style, const nb::tuple& objects,
                    const nb::tuple& keywords) {
    check_is_open();
    const Callable* const callable = find_callable(name, style);
    if (callable == nullptr) fail<TypeError>("{} is not supported; see \"ridgeline ops\"", name);
    Match match;
    ir::Node node{.overload = {},
                  .arguments = {},
                  .results = {},
                  .keeps_numbers = style == Style::internal,
                  .label = std::string(name)};
    core::in_context(name, [&] {
      const Given given{PySequence_Fast_ITEMS(objects.ptr()), objects.size() - keywords.size(),
                        keywords.ptr()};
      find_match(*callable, given, match);
      add_arguments(node, match);
    });
    const nb::object value = result(add_node(std::move(node), 1).front());
    return match.signature->result_type ? match.signature->result_type(*value) : value;
  }

  nb::object finish(const nb::list& outputs) {
    check_is_open();
    for (const nb::handle output : outputs) {
      graph_.body.results.push_back(value_of(output, kinds_of(output)));
    }
    preview_.reset();
    return wrap(
        runtime::KernelImpl::make(std::make_shared<runtime::KernelImpl>(std::move(graph_))));
  }

 private:
  void check_is_open() const {
    if (!preview_) fail<RuntimeError>("fuse: a placeholder was kept after its function returned");
  }

  void add_arguments(ir::Node& node, const Match& match) {
    const auto& parameters = match.signature->parameters;
    node.overload = match.signature->overload;
    for (std::size_t i = 0; i < match.count; ++i) {
      node.arguments.push_back(value_of(match.objects[i], match.kinds[i], parameters[i].overflow));
    }
    if (match.out == nullptr) return;
    node.overload.form = ir::Form::out;
    node.arguments.push_back(value_of(match.out, kinds::tensor));
  }

  std::vector<ir::ValueId> add_node(ir::Node node, std::size_t result_count) {
    for (std::size_t i = 0; i < result_count; ++i) node.results.push_back(graph_.add_value());
    preview_->run(node);
    graph_.add_node(graph_.body, std::move(node));
    return graph_.nodes.back().results;
  }

  ir::ValueId value_of(nb::handle object, Kinds kind, Overflow overflow = Overflow::refused) {
    if (nb::isinstance<Traced>(object)) {
      const Traced& traced = *nb::inst_ptr<Traced>(object);
      if (traced.trace != id_) fail<RuntimeError>("a placeholder of another trace is used here");
      return traced.id;
    }
    if (kind == kinds::tensor) return capture(object);
    if (kind == kinds::list) return list_of(object);
    Frame frame(1);
    frame.add(object, kind, overflow);
    return graph_.add_constant(ir::make_constant(frame.arguments().front()));
  }

  ir::ValueId list_of(nb::handle list) {
    ir::Node node{ops::find_operator("prim::ListConstruct"), {}, {}};
    for (const nb::handle item : items_of(list)) {
      const Kinds kind = kinds_of(item);
      if ((kind & (kinds::tensor | kinds::number)) == 0) {
        fail<TypeError>("a list cannot hold {}", class_name(item));
      }
      node.arguments.push_back(value_of(item, kind));
    }
    return add_node(std::move(node), 1).front();
  }

  /// An array that is no input is a constant. It is copied, since Python may write to it later, and
  /// read-only, since it would keep each call's writes.
  ir::ValueId capture(nb::handle array) {
    return graph_.add_captured(read_only_view(share(array).clone()));
  }

  nb::object result(ir::ValueId id) {
    const ir::Value value = preview_->value(id);
    if (value.is_tensor()) {
      const ir::TensorValue& tensor = value.tensor();
      const ir::Buffer& buffer = preview_->buffer(tensor);
      return nb::cast(Traced{id_, id, kinds::tensor, tensor.dtype, tensor.layout.rank(),
                             buffer.device, tensor.buffer,
                             std::holds_alternative<ir::FromCaptured>(buffer.origin)});
    }
    if (value.kind() != kinds::list) {
      const bool is_number = (value.kind() & kinds::number) != 0;
      return nb::cast(Traced{.trace = id_,
                             .id = id,
                             .kind = value.kind(),
                             .value = is_number ? value.number().value : Scalar()});
    }
    ir::Node unpack{ops::find_operator("prim::ListUnpack"), {id}, {}};
    unpack.label = graph_.nodes.back().label + " gave another number of results when it was traced";
    nb::list items;
    for (const ir::ValueId item : add_node(std::move(unpack), value.items().size())) {
      items.append(result(item));
    }
    return nb::tuple(items);
  }

  std::uint64_t id_;
  ir::Graph graph_;
  std::optional<ops::Preview> preview_;
};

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

nb::object intercept(const Callable& callable, const Given& given) {
  nb::dict keywords;
  for (std::size_t k = 0; k < given.keyword_count(); ++k) {
    keywords[nb::handle(PyTuple_GET_ITEM(given.keywords, k))] =
        nb::handle(given.objects[given.positional + k]);
  }
  return current_tracer().attr("call")(callable.name, tuple_of({given.objects, given.positional}),
                                       keywords, callable.style);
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
      .def_ro("buffer", &Traced::buffer)
      .def_ro("is_constant", &Traced::is_constant);
  nb::class_<Trace>(module, "Trace")
      .def(nb::init<const std::vector<std::string>&, const nb::tuple&>())
      .def("add_input", &Trace::add_input)
      .def("inputs", &Trace::inputs)
      .def("record", &Trace::record)
      .def("finish", &Trace::finish);
  module.def("set_tracer", set_tracer, nb::arg().none());
  module.def("current_tracer", [] { return tracer != nullptr ? nb::borrow(tracer) : nb::none(); });
  module.def(
      "kind_names", [](nb::handle object) { return kind_names(kinds_of(object)); },
      nb::arg().none());
  module.def(
      "is_input", [](nb::handle object) { return input_kind(object) != 0; }, nb::arg().none());
  module.def("check_call", [](nb::handle kernel, const nb::tuple& objects) {
    Frame frame(objects.size());
    for (const nb::handle object : objects) frame.add_captured(object, kinds_of(object));
    frame.prepare(runtime::KernelImpl::of(kernel_of(kernel)));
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
