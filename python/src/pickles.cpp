// A graph is written with names alone: of operators, their parameters, dtypes and kinds of value.
// What is written here must be read by every later release.

#include "pickles.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "calls/kernel.h"
#include "constants.h"
#include "core/transfer.h"
#include "ops/table.h"
#include "ridgeline/factories.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using ir::ValueId;
using Names = std::vector<std::string>;
using Ids = std::vector<ValueId>;

/// Of lists, and of branches.
constexpr int max_depth = 256;

nb::object write_dims(const std::optional<core::Dims>& dims) {
  return dims ? to_python(Ints(*dims)) : nb::none();
}

nb::dict write_input(const ir::Input& input) {
  nb::dict entry;
  entry["name"] = input.name;
  entry["value"] = input.value;
  entry["kinds"] = kind_names(input.type.kinds);
  entry["dtype"] = input.type.dtype ? nb::borrow(dtype_object(*input.type.dtype)) : nb::none();
  entry["sizes"] = write_dims(input.type.sizes);
  entry["strides"] = write_dims(input.type.strides);
  entry["symbol"] = input.symbol;
  if (input.default_value) entry["default"] = to_python(*input.default_value);
  return entry;
}

/// How many of the row's parameters the node gives.
std::size_t given_count(const ir::Schema& op, std::size_t arguments, bool has_out) {
  return std::min(op.parameters.size(), arguments - (has_out ? 1 : 0));
}

nb::dict write_block(const ir::Graph& graph, const ir::Block& block);

nb::dict write_node(const ir::Graph& graph, const ir::Node& node) {
  nb::dict entry;
  entry["arguments"] = node.arguments;
  entry["results"] = node.results;
  entry["label"] = node.label;
  if (node.overload.op == nullptr) {
    entry["then"] = write_block(graph, node.blocks[0]);
    entry["else"] = write_block(graph, node.blocks[1]);
    return entry;
  }
  const ir::Schema& op = *node.overload.op;
  const bool has_out = node.overload.form == ir::Form::out;
  nb::list parameters;
  for (std::size_t i = 0; i < given_count(op, node.arguments.size(), has_out); ++i) {
    const ir::Parameter& parameter = op.parameters[i];
    parameters.append(nb::make_tuple(std::string(parameter.name), kind_names(parameter.accepts)));
  }
  entry["operator"] = node.overload.name();
  entry["parameters"] = parameters;
  entry["out"] = has_out;
  entry["keeps_numbers"] = node.keeps_numbers;
  return entry;
}

nb::dict write_block(const ir::Graph& graph, const ir::Block& block) {
  nb::list nodes;
  for (const std::int32_t position : block.nodes)
    nodes.append(write_node(graph, graph.nodes[position]));
  nb::dict entry;
  entry["nodes"] = nodes;
  entry["results"] = block.results;
  return entry;
}

nb::dict write_kernel(nb::handle kernel) {
  const ir::Graph& graph = runtime::KernelImpl::of(kernel_of(kernel)).graph;
  nb::list inputs;
  for (const ir::Input& input : graph.inputs) inputs.append(write_input(input));
  nb::dict constants;
  for (const auto& [id, value] : graph.constants) constants[nb::int_(id)] = to_python(value);
  for (const auto& [id, tensor] : graph.captured) constants[nb::int_(id)] = wrap(tensor);
  nb::dict entry;
  entry["value_count"] = graph.value_count;
  entry["inputs"] = inputs;
  entry["constants"] = constants;
  entry["body"] = write_block(graph, graph.body);
  return entry;
}

class Reader {
 public:
  ir::Graph read(nb::handle entry) && {
    graph_.value_count = nb::cast<ValueId>(entry["value_count"]);
    require(graph_.value_count >= 0);
    for (const nb::handle input : entry["inputs"]) graph_.inputs.push_back(read_input(input));
    for (const auto [key, value] : nb::cast<nb::dict>(entry["constants"])) {
      if (is_tensor(value)) {
        graph_.captured.push_back({read_id(key), read_only_view(unwrap(value))});
      } else {
        graph_.constants.push_back({read_id(key), read_value(value, 0)});
      }
    }
    graph_.body = read_block(entry["body"], 0);
    return std::move(graph_);
  }

 private:
  static void require(bool holds) {
    if (!holds) fail<ValueError>("the pickled kernel is damaged");
  }

  ValueId read_id(nb::handle object) const {
    const auto id = nb::cast<ValueId>(object);
    require(id >= 0 && id < graph_.value_count);
    return id;
  }

  Ids read_ids(nb::handle list) const {
    Ids ids;
    for (const nb::handle id : list) ids.push_back(read_id(id));
    return ids;
  }

  static ir::Value read_value(nb::handle object, int depth) {
    require(depth < max_depth);
    const Kinds kind = kinds_of(object);
    if (kind == kinds::none) return {};
    if ((kind & kinds::text) != 0) return std::string(utf8(object));
    if (kind == kinds::dtype) return *dtype_of(object);
    if (kind == kinds::device) return *device_of(object);
    if (kind == kinds::memory_format) return *memory_format_of(object);
    if (kind != kinds::list) return ir::Number{number_of(object)};
    std::vector<ir::Value> items;
    for (const nb::handle item : object) items.push_back(read_value(item, depth + 1));
    return ir::make_list(std::move(items));
  }

  static std::optional<core::Dims> read_dims(nb::handle object) {
    return object.is_none() ? std::nullopt : std::optional(ints_of(object));
  }

  ir::Input read_input(nb::handle entry) const {
    ir::Input input{nb::cast<std::string>(entry["name"]), read_id(entry["value"])};
    input.type = {kinds_named(nb::cast<Names>(entry["kinds"])), dtype_of(entry["dtype"]),
                  read_dims(entry["sizes"]), read_dims(entry["strides"])};
    input.symbol = nb::cast<std::optional<std::int64_t>>(entry["symbol"]);
    if (nb::cast<nb::dict>(entry).contains("default")) {
      input.default_value = read_value(entry["default"], 0);
    }
    return input;
  }

  /// Rows may since have gained overloads, trailing parameters and kinds of argument.
  static ir::Overload find_overload(nb::handle entry, std::size_t argument_count) {
    const auto name = nb::cast<std::string>(entry["operator"]);
    const bool has_out = nb::cast<bool>(entry["out"]);
    const nb::object stored = entry["parameters"];
    require(!has_out || argument_count > 0);
    for (const ir::Overload overload : ops::find_overloads(name)) {
      const ir::Schema& op = *overload.op;
      bool fits = op.takes(argument_count - (has_out ? 1 : 0)) &&
                  (!has_out || op.has(ir::trait::has_out)) &&
                  nb::len(stored) == given_count(op, argument_count, has_out);
      for (std::size_t i = 0; fits && i < nb::len(stored); ++i) {
        fits = op.parameters[i].name == nb::cast<std::string>(stored[i][0]) &&
               (kinds_named(nb::cast<Names>(stored[i][1])) & ~op.parameters[i].accepts) == 0;
      }
      if (fits) return {&op, has_out ? ir::Form::out : overload.form};
    }
    fail<ValueError>("the pickled kernel needs a form of {} that this release lacks", name);
  }

  ir::Block read_block(nb::handle entry, int depth) {
    require(depth < max_depth);
    ir::Block block;
    for (const nb::handle item : entry["nodes"]) {
      ir::Node node{.overload = {},
                    .arguments = read_ids(item["arguments"]),
                    .results = read_ids(item["results"]),
                    .label = nb::cast<std::string>(item["label"])};
      if (nb::cast<nb::dict>(item).contains("operator")) {
        node.overload = find_overload(item, node.arguments.size());
        node.keeps_numbers = nb::cast<bool>(item["keeps_numbers"]);
      } else {
        for (const char* const arm : {"then", "else"}) {
          node.blocks.push_back(read_block(item[arm], depth + 1));
          require(node.arguments.size() == 1 &&
                  node.blocks.back().results.size() == node.results.size());
        }
      }
      graph_.add_node(block, std::move(node));
    }
    block.results = read_ids(entry["results"]);
    return block;
  }

  ir::Graph graph_;
};

nb::object read_kernel(nb::handle entry) {
  try {
    return wrap(
        runtime::KernelImpl::make(std::make_shared<runtime::KernelImpl>(Reader().read(entry))));
  } catch (const nb::cast_error&) {
    fail<ValueError>("the pickled kernel is damaged");
  }
}

/// The strides and the bytes of a dense tensor with the same elements.
nb::tuple write_elements(nb::handle object) {
  Tensor tensor = share(object);
  if (!core::is_dense(tensor.sizes(), tensor.strides())) tensor = tensor.clone();
  tensor = core::on_host(tensor);
  return nb::make_tuple(to_python(tensor.strides()),
                        nb::bytes(tensor.data(), tensor.numel() * itemsize(tensor.dtype())));
}

nb::object read_elements(DType dtype, nb::handle shape, nb::handle strides,
                         const nb::bytes& bytes) {
  Tensor tensor = empty_strided(ints_of(shape), ints_of(strides), dtype);
  if (!core::is_dense(tensor.sizes(), tensor.strides()) ||
      static_cast<std::int64_t>(bytes.size()) != tensor.numel() * itemsize(dtype)) {
    fail<ValueError>("the pickled tensor is damaged");
  }
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
  return wrap(std::move(tensor));
}

}  // namespace

void bind_pickles(nb::module_& module) {
  module.def("write_kernel", write_kernel);
  module.def("read_kernel", read_kernel);
  module.def("write_elements", write_elements);
  module.def("read_elements", read_elements);
}

}  // namespace ridgeline::python
