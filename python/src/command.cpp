// The `ridgeline` command inside Python, for the graph files that only PyTorch can read.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <iostream>

#include "bridge.h"
#include "cli/command.h"
#include "core/fail.h"

namespace ridgeline::python {
namespace {

cli::GraphInput input_like(nb::handle example) {
  if (nb::isinstance<nb::int_>(example)) return {.number = nb::cast<std::int64_t>(example)};
  if (nb::isinstance<nb::float_>(example)) return {.number = nb::cast<double>(example)};
  // The copy is ours, so it may outlive the interpreter's lock.
  return cli::input_like(bridge().share(example).clone());
}

/// `read` takes a path, and gives a kernel, an example of each of its inputs, and how many of those
/// are weights.
int run(std::vector<std::string> words, const nb::callable& read) {
  return cli::run(std::move(words), std::cout, std::cerr, [&](const std::string& path) {
    try {
      const nb::object found = read(path);
      cli::ExportedGraph graph{bridge().kernel_of(found[0])};
      for (const nb::handle example : nb::object(found[1]))
        graph.examples.push_back(input_like(example));
      graph.weight_count = nb::cast<std::size_t>(found[2]);
      return graph;
    } catch (const nb::python_error& error) {
      fail<ValueError>("{}: {}", path, nb::str(error.value()).c_str());
    }
  });
}

}  // namespace
}  // namespace ridgeline::python

NB_MODULE(_command, module) { module.def("run", ridgeline::python::run); }
