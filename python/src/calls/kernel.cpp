#include "calls/kernel.h"

#include <fmt/ranges.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <ranges>
#include "calls/gil.h"
#include "calls/invocation.h"
#include "calls/vectorcall.h"
#include "core/read_only.h"
#include "frontend/torchscript/import.h"
#include "ridgeline/graph_file.h"
#include "ridgeline/prepared.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

void add_arguments(Invocation& invocation, const KernelImpl& kernel,
                   std::span<PyObject* const> objects) {
  const std::vector<ir::Input>& inputs = kernel.graph.inputs;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const auto name = [&] {
      return "input " + (i < inputs.size() ? inputs[i].name : std::to_string(i));
    };
    core::in_context(name, [&] {
      Kinds kind = kinds_of(objects[i]);
      if ((kind & kinds::text) != 0) [[unlikely]]
        kind = i < inputs.size() && inputs[i].type.kinds == kinds::device ? kinds::device
                                                                          : kinds::text;
      if (kind == 0) fail<TypeError>("a kernel cannot take {}", class_name(objects[i]));
      invocation.add(objects[i], kind);
    });
  }
}

Generator* generator_keyword(const CallArguments& given) {
  for (std::size_t k = 0; k < given.keyword_count(); ++k) {
    const std::string_view name = utf8(PyTuple_GET_ITEM(given.keywords, k));
    if (name != "generator") fail<TypeError>("a kernel has no keyword {}; pass it in order", name);
  }
  return optional_generator(given.all().back());
}

struct KernelState {
  Kernel kernel;

  [[gnu::flatten]] nb::object call(nb::handle /*self*/, const CallArguments& given) const {
    if (is_tracing()) [[unlikely]] {
      fail<RuntimeError>("a compiled kernel cannot be called inside fuse");
    }
    Generator* const generator = given.keyword_count() > 0 ? generator_keyword(given) : nullptr;
    Invocation invocation(given.positional);
    add_arguments(invocation, KernelImpl::of(kernel), {given.objects, given.positional});
    return invocation.run(KernelImpl::of(kernel), generator);
  }
};
using KernelType = VectorcallType<KernelState>;

std::string explain(nb::handle self, const nb::args& arguments, bool assembly, bool ir) {
  const Kernel& kernel = kernel_of(self);
  Invocation invocation(arguments.size());
  add_arguments(invocation, KernelImpl::of(kernel), items_in(arguments));
  return kernel.explain(invocation.arguments(), {assembly, ir});
}

std::string represent(nb::handle self) {
  const auto names =
      KernelImpl::of(kernel_of(self)).graph.inputs | std::views::transform(&ir::Input::name);
  return fmt::format("<ridgeline.Kernel({})>", fmt::join(names, ", "));
}

/// `given` has numbers, and tensors that nobody else holds, under the names of their constants.
nb::object compile_text(std::string_view text, bool dynamic, const std::string& source_name,
                        const nb::dict& given) {
  torchscript::TensorConstants constants;
  for (const auto [name, value] : given) {
    constants.emplace(utf8(name), is_tensor(value) ? torchscript::TensorConstant(
                                                         core::read_only_view(unwrap(value)))
                                                   : number_of(value));
  }
  return wrap([&] {
    const WithoutGil compiling;
    if (constants.empty()) return compile(text, {dynamic, source_name});
    return KernelImpl::make(torchscript::import(text, source_name, dynamic, constants));
  }());
}

}  // namespace

void bind_kernel(nb::module_& module) {
  static char doc[] =
      "A graph of operators that runs fused, with the same bits as running them one by one.\n\n"
      "Call it with arrays and numbers. Its dropouts draw from the keyword argument generator.";
  const nb::handle type =
      KernelType::make("ridgeline.Kernel", Py_TPFLAGS_DISALLOW_INSTANTIATION, {{Py_tp_doc, doc}});
  add_method(type, "explain", explain, "arguments"_a, "assembly"_a = false, "ir"_a = false,
             "The fusion groups and loop plans that these arguments get. Runs nothing.");
  add_method(type, "__repr__", represent);
  module.attr("Kernel") = type;
  module.def("compile", compile_text);
  module.def("save", [](nb::handle kernel, const std::filesystem::path& path) {
    const WithoutGil writing(nullptr);
    save(kernel_of(kernel), path);
  });
  module.def("export",
             [](nb::handle kernel, const std::vector<std::string>& inputs, const std::string& name,
                const std::filesystem::path& folder, const std::vector<std::string>& levels) {
               const WithoutGil exporting;
               return export_library(kernel_of(kernel), inputs, {name, folder, levels});
             });
  module.def("load", [](const std::filesystem::path& path) {
    return wrap([&] {
      const WithoutGil reading(nullptr);
      return load(path);
    }());
  });
}

nb::object wrap(Kernel kernel) { return KernelType::create({std::move(kernel)}); }

const Kernel& kernel_of(nb::handle object) { return KernelType::of(object).kernel; }

Generator* optional_generator(nb::handle object) {
  if (object.is_none()) return nullptr;
  if (nb::isinstance<Generator>(object)) return nb::cast<Generator*>(object);
  fail<TypeError>("generator must be a ridgeline.Generator, but is {}", class_name(object));
}

}  // namespace ridgeline::python
