// The operator table as Python functions and methods, and as data for stubs and tests.

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "calls/eager.h"
#include "calls/vectorcall.h"
#include "ops/table.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

/// "input, other, *, alpha=1, out=None".
std::string parameter_list(const Signature& signature, Style style) {
  const std::vector<ir::Parameter>& declared = signature.overload.op->parameters;
  const auto show = [&](std::size_t i) {
    const nb::handle value = signature.parameters[i].default_value;
    return fmt::format("{}{}{}", declared[i].name, value ? "=" : "",
                       value ? utf8(nb::repr(value)) : "");
  };
  std::vector<std::string> parts;
  parts.reserve(declared.size());
  for (const std::size_t i : signature.positional) parts.push_back(show(i));
  if (style == Style::method) parts.front() = "self";
  if (parts.size() < declared.size() || signature.takes_out) parts.emplace_back("*");
  for (std::size_t i = signature.positional.size(); i < declared.size(); ++i) {
    parts.push_back(show(i));
  }
  if (signature.takes_out) parts.emplace_back("out=None");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string text_signature(const Callable& callable) {
  const bool is_overloaded = callable.signatures.size() > 1;
  return fmt::format("({})", is_overloaded
                                 ? "*args, **kwargs"
                                 : parameter_list(*callable.signatures.front(), callable.style));
}

std::string summary(const Signature& signature) {
  const bool in_place = signature.overload.form == ir::Form::in_place;
  return fmt::format("{}{}", in_place ? "in place: " : "", signature.overload.op->summary);
}

std::string docstring(const Callable& callable) {
  if (callable.signatures.size() == 1) return summary(*callable.signatures.front());
  std::vector<std::string> forms;
  forms.reserve(callable.signatures.size());
  for (const auto& signature : callable.signatures) {
    forms.push_back(fmt::format("{}({})\n    {}", callable.name,
                                parameter_list(*signature, callable.style), summary(*signature)));
  }
  return fmt::format("{}", fmt::join(forms, "\n"));
}

/// A built-in function, which the interpreter calls fastest. Its `self` is a module of its own,
/// with the Callable as its state, so that it shows and pickles as a plain function.
nb::object make_function(const Callable& callable) {
  static PyModuleDef holder_definition{PyModuleDef_HEAD_INIT,
                                       "ridgeline",
                                       nullptr,
                                       sizeof(void*),
                                       nullptr,
                                       nullptr,
                                       nullptr,
                                       nullptr,
                                       nullptr};
  const nb::object holder = checked(PyModule_Create(&holder_definition));
  *static_cast<const Callable**>(PyModule_GetState(holder.ptr())) = &callable;
  const auto call = [](PyObject* self, PyObject* const* objects, Py_ssize_t count,
                       PyObject* names) {
    const Callable& target = **static_cast<const Callable**>(PyModule_GetState(self));
    const Given given{objects, static_cast<std::size_t>(count), names};
    return guarded([&] { return call_operator(target, given).release().ptr(); });
  };
  struct Definition {
    std::string doc;
    PyMethodDef method{};
  };
  auto* const kept = new Definition{
      fmt::format("{}{}\n--\n\n{}", callable.name, text_signature(callable), docstring(callable))};
  kept->method = {callable.name.c_str(),
                  reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                  METH_FASTCALL | METH_KEYWORDS, kept->doc.c_str()};
  return checked(PyCFunction_NewEx(&kept->method, holder.ptr(), nb::str("ridgeline").ptr()));
}

/// Python's own method descriptors cannot carry a pointer to their operator.
struct Method {
  const Callable* callable = nullptr;

  nb::object call(nb::handle /*self*/, const Given& given) const {
    return call_operator(*callable, given);
  }
};
using MethodType = VectorcallType<Method>;

nb::object method_name(nb::handle self) { return nb::cast(MethodType::of(self).callable->name); }
nb::object method_doc(nb::handle self) {
  return nb::cast(docstring(*MethodType::of(self).callable));
}
nb::object method_signature(nb::handle self) {
  return nb::cast(text_signature(*MethodType::of(self).callable));
}

void make_method_type() {
  const auto get = [](PyObject* self, PyObject* instance, PyObject* /*type*/) {
    return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                      : PyMethod_New(self, instance);
  };
  const nb::handle type = MethodType::make(
      "ridgeline._C.Method", Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      {slot(Py_tp_descr_get, +get)});
  add_property<method_name>(type, "__name__");
  add_property<method_doc>(type, "__doc__");
  add_property<method_signature>(type, "__text_signature__");
  add_method(type, "__reduce__", [](nb::handle self) {
    return nb::make_tuple(nb::builtins()["getattr"],
                          nb::make_tuple(nb::handle(tensor_type), method_name(self)));
  });
  MethodType::freeze();
}

nb::dict describe(const Signature& signature) {
  const ir::Schema& op = *signature.overload.op;
  nb::list parameters;
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    nb::dict parameter;
    parameter["name"] = signature.parameters[i].name;
    parameter["type"] = op.parameters[i].type;
    parameter["accepts"] = kind_names(signature.parameters[i].accepts);
    if (const nb::handle value = signature.parameters[i].default_value)
      parameter["default"] = value;
    parameters.append(parameter);
  }
  nb::dict row;
  row["parameters"] = parameters;
  row["positional"] = signature.positional;
  row["summary"] = summary(signature);
  row["takes_out"] = signature.takes_out;
  row["takes_loose_ints"] = signature.takes_loose_ints;
  row["is_pointwise"] = op.has(ir::trait::is_pointwise);
  row["gives_pair"] = op.has(ir::trait::returns_pair);
  row["gives_list"] = op.has(ir::trait::returns_list);
  row["result_names"] =
      signature.result_type ? nb::getattr(signature.result_type, "_fields") : nb::tuple();
  return row;
}

std::set<std::string> public_names() {
  std::set<std::string> names;
  for (const ir::Schema& op : ops::operators()) {
    if (op.has(ir::trait::script_only)) continue;
    for (const std::string_view name : op.names) {
      // TorchScript's own spellings, such as __and__ and prim::abs.
      if (name.starts_with('_') || name.find(':') != std::string_view::npos) continue;
      names.emplace(name);
      if (op.has(ir::trait::has_in_place)) names.insert(fmt::format("{}_", name));
    }
  }
  return names;
}

}  // namespace

void bind_operators(nb::module_& module) {
  make_method_type();
  nb::dict functions;
  for (const std::string& name : public_names()) {
    if (const Callable* const function = find_callable(name, Style::function)) {
      functions[name.c_str()] = make_function(*function);
    }
    if (const Callable* const method = find_callable(name, Style::method)) {
      nb::setattr(tensor_type, name.c_str(), MethodType::create({method}));
    }
  }
  module.attr("functions") = functions;
  module.def("has_operator",
             [](std::string_view name) { return find_callable(name, Style::internal) != nullptr; });
  module.def("overloads", [](std::string_view name, bool as_method) {
    nb::list rows;
    if (const Callable* const found =
            find_callable(name, as_method ? Style::method : Style::function)) {
      for (const auto& signature : found->signatures) rows.append(describe(*signature));
    }
    return rows;
  });
}

}  // namespace ridgeline::python
