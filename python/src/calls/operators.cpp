// The operator table as Python functions and methods, and as data for stubs and tests.

#include <fmt/ranges.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <ranges>
#include <set>

#include "calls/eager.h"
#include "calls/vectorcall.h"
#include "module.h"
#include "ops/table.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;
using ops::Signature;

/// "input, other, *, alpha=1, out=None".
std::string parameter_list(const Signature& signature, Style style) {
  const std::vector<ir::Parameter>& declared = signature.overload.op->parameters;
  const auto show = [&](std::size_t i) {
    return fmt::format("{}{}{}", declared[i].name, declared[i].default_value ? "=" : "",
                       declared[i].default_text);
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

std::string text_signature(const OverloadSet& overloads) {
  const bool is_overloaded = overloads.signatures.size() > 1;
  return fmt::format("({})", is_overloaded
                                 ? "*args, **kwargs"
                                 : parameter_list(overloads.signatures.front(), overloads.style));
}

std::string summary(const Signature& signature) {
  const bool in_place = signature.overload.form == ir::Form::in_place;
  return fmt::format("{}{}", in_place ? "in place: " : "", signature.overload.op->summary);
}

std::string docstring(const OverloadSet& overloads) {
  if (overloads.signatures.size() == 1) return summary(overloads.signatures.front());
  const auto form = [&](const Signature& it) {
    return fmt::format("{}({})\n    {}", overloads.name, parameter_list(it, overloads.style),
                       summary(it));
  };
  return fmt::format("{}", fmt::join(overloads.signatures | std::views::transform(form), "\n"));
}

/// A built-in function, which the interpreter calls fastest. Its `self` is a module of its own,
/// with the OverloadSet as its state, so that it shows and pickles as a plain function.
nb::object make_function(const OverloadSet& overloads) {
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
  *static_cast<const OverloadSet**>(PyModule_GetState(holder.ptr())) = &overloads;
  const auto call = [](PyObject* self, PyObject* const* objects, Py_ssize_t count,
                       PyObject* names) {
    const OverloadSet& target = **static_cast<const OverloadSet**>(PyModule_GetState(self));
    const CallArguments given{objects, static_cast<std::size_t>(count), names};
    return guarded([&] { return call_operator(target, given).release().ptr(); });
  };
  // The function points to these two for as long as the process lives.
  const auto* const doc = new std::string(fmt::format(
      "{}{}\n--\n\n{}", overloads.name, text_signature(overloads), docstring(overloads)));
  const auto entry = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call));
  auto* const method =
      new PyMethodDef{overloads.name.c_str(), entry, METH_FASTCALL | METH_KEYWORDS, doc->c_str()};
  return checked(PyCFunction_NewEx(method, holder.ptr(), nb::str("ridgeline").ptr()));
}

/// Python's own method descriptors cannot carry a pointer to their operator.
struct Method {
  const OverloadSet* overloads = nullptr;

  nb::object call(nb::handle /*self*/, const CallArguments& given) const {
    return call_operator(*overloads, given);
  }
};
using MethodType = VectorcallType<Method>;

nb::object method_name(nb::handle self) { return nb::cast(MethodType::of(self).overloads->name); }
nb::object method_doc(nb::handle self) {
  return nb::cast(docstring(*MethodType::of(self).overloads));
}
nb::object method_signature(nb::handle self) {
  return nb::cast(text_signature(*MethodType::of(self).overloads));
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

nb::dict describe(const OverloadSet& overloads, const Signature& signature) {
  const ir::Schema& op = *signature.overload.op;
  nb::list parameters;
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    nb::dict parameter;
    parameter["name"] = op.parameters[i].name;
    parameter["type"] = op.parameters[i].type;
    parameter["accepts"] = kind_names(signature.accepts[i]);
    if (const auto& value = op.parameters[i].default_value)
      parameter["default"] = to_python(*value);
    parameters.append(parameter);
  }
  nb::dict entry;
  entry["parameters"] = parameters;
  entry["positional"] = signature.positional;
  entry["summary"] = summary(signature);
  entry["takes_out"] = signature.takes_out;
  entry["takes_loose_ints"] = takes_loose_ints(overloads);
  entry["is_pointwise"] = op.has(ir::trait::is_pointwise);
  entry["gives_pair"] = op.has(ir::trait::returns_pair);
  entry["gives_list"] = op.has(ir::trait::returns_list);
  entry["result_names"] = result_type(op) ? nb::getattr(result_type(op), "_fields") : nb::tuple();
  return entry;
}

std::set<std::string> public_names() {
  std::set<std::string> names;
  for (const ir::Schema& op : ops::operators()) {
    if (op.has(ir::trait::is_internal)) continue;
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
  for (const ir::Schema& op : ops::operators()) result_type(op);  // A pickle may need one at once.
  nb::dict functions;
  for (const std::string& name : public_names()) {
    if (const OverloadSet* const function = ops::find_overloads(name, Style::function)) {
      functions[name.c_str()] = make_function(*function);
    }
    if (const OverloadSet* const method = ops::find_overloads(name, Style::method)) {
      nb::setattr(tensor_type, name.c_str(), MethodType::create({method}));
    }
  }
  module.attr("functions") = functions;
  module.def("has_operator", [](std::string_view name) {
    return ops::find_overloads(name, Style::internal) != nullptr;
  });
  module.def("overloads", [](std::string_view name, bool as_method) {
    nb::list entries;
    if (const OverloadSet* const found =
            ops::find_overloads(name, as_method ? Style::method : Style::function)) {
      for (const auto& signature : found->signatures) entries.append(describe(*found, signature));
    }
    return entries;
  });
}

}  // namespace ridgeline::python
