// A graph is written with names alone: of operators, their parameters, dtypes and kinds of value.
// What is written here must be read by every later release.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "calls/invocation.h"
#include "calls/kernel.h"
#include "constants.h"
#include "core/read_only.h"
#include "core/transfer.h"
#include "frontend/builder.h"
#include "module.h"
#include "ridgeline/factories.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using ir::ValueId;
using Names = std::vector<std::string>;
using frontend::ValueIds;

/// Of lists, and of branches.
constexpr int max_depth = 256;

nb::object write_dims(const std::optional<Dims>& dims) {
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
  if (input.example) entry["example"] = to_python(*input.example);
  return entry;
}

nb::dict write_sequence(const ir::Graph& graph, const ir::Sequence& sequence);

nb::dict write_node(const ir::Graph& graph, const ir::Node& node) {
  nb::dict entry;
  entry["arguments"] = node.arguments;
  entry["results"] = node.results;
  entry["label"] = node.label;
  if (const auto* const branch = std::get_if<ir::Branch>(&node.operation)) {
    entry["then"] = write_sequence(graph, branch->arms[0]);
    entry["else"] = write_sequence(graph, branch->arms[1]);
    return entry;
  }
  const auto [overload, keeps_numbers] = std::get<ir::OperatorCall>(node.operation);
  const ir::Schema& op = *overload.op;
  const bool has_out = overload.form == ir::Form::out;
  nb::list parameters;
  const std::size_t given =
      std::min(op.parameters.size(), node.arguments.size() - (has_out ? 1 : 0));
  for (std::size_t i = 0; i < given; ++i) {
    const ir::Parameter& parameter = op.parameters[i];
    parameters.append(nb::make_tuple(std::string(parameter.name), kind_names(parameter.accepts)));
  }
  entry["operator"] = overload.name();
  entry["parameters"] = parameters;
  entry["out"] = has_out;
  entry["keeps_numbers"] = keeps_numbers;
  return entry;
}

nb::dict write_sequence(const ir::Graph& graph, const ir::Sequence& sequence) {
  nb::list nodes;
  for (const std::int32_t position : sequence.nodes)
    nodes.append(write_node(graph, graph.nodes[position]));
  nb::dict entry;
  entry["nodes"] = nodes;
  entry["results"] = sequence.results;
  return entry;
}

nb::dict write_kernel(nb::handle kernel) {
  const ir::Graph& graph = KernelImpl::of(kernel_of(kernel)).graph;
  nb::list inputs;
  for (const ir::Input& input : graph.inputs) inputs.append(write_input(input));
  nb::dict constants;
  for (const auto& [id, value] : graph.constants) constants[nb::int_(id)] = to_python(value);
  for (const auto& [id, tensor] : graph.captured) constants[nb::int_(id)] = wrap(tensor);
  nb::dict entry;
  entry["value_count"] = graph.value_count;
  entry["inputs"] = inputs;
  entry["constants"] = constants;
  entry["body"] = write_sequence(graph, graph.main);
  return entry;
}

class Reader {
 public:
  ir::Graph read(nb::handle entry) && {
    value_count_ = nb::cast<ValueId>(entry["value_count"]);
    for (const nb::handle input : entry["inputs"])
      define(input["value"], builder_.add_input(read_input(input)));
    for (const auto [key, value] : nb::cast<nb::dict>(entry["constants"])) {
      define(key, is_tensor(value) ? builder_.add_captured(core::read_only_view(unwrap(value)))
                                   : builder_.add_constant(read_value(value, 0)));
    }
    return builder_.finish(read_sequence(entry["body"], 0));
  }

 private:
  static void require(bool holds) {
    if (!holds) fail<ValueError>("the pickled kernel is damaged");
  }

  ValueId read_id(nb::handle object) const {
    const auto id = nb::cast<ValueId>(object);
    require(id >= 0 && id < value_count_);
    return id;
  }

  void define(nb::handle stored, ValueId id) {
    require(ids_.try_emplace(read_id(stored), id).second);
  }

  /// A value that nothing defines, such as a module of a TorchScript graph, is None.
  ValueIds read_ids(nb::handle list) {
    ValueIds ids;
    for (const nb::handle stored : list) {
      if (!ids_.contains(read_id(stored))) define(stored, builder_.add_constant({}));
      ids.push_back(ids_.at(read_id(stored)));
    }
    return ids;
  }

  static ir::Value read_value(nb::handle object, int depth) {
    require(depth < max_depth);
    const Kinds kind = kinds_of(object);
    require(kind != kinds::tensor);
    if (kind != kinds::list) return constant_of(object, kind);
    std::vector<ir::Value> items;
    for (const nb::handle item : object) items.push_back(read_value(item, depth + 1));
    return ir::make_list(std::move(items));
  }

  static std::optional<Dims> read_dims(nb::handle object) {
    return object.is_none() ? std::nullopt : std::optional(ints_of(object));
  }

  static ir::Input read_input(nb::handle entry) {
    ir::Input input{nb::cast<std::string>(entry["name"])};
    input.type = {kinds_named(nb::cast<Names>(entry["kinds"])), dtype_of(entry["dtype"]),
                  read_dims(entry["sizes"]), read_dims(entry["strides"])};
    input.symbol = nb::cast<std::optional<std::int64_t>>(entry["symbol"]);
    if (nb::cast<nb::dict>(entry).contains("default")) {
      input.default_value = read_value(entry["default"], 0);
    }
    if (nb::cast<nb::dict>(entry).contains("example"))
      input.example = read_value(entry["example"], 0);
    return input;
  }

  /// Arguments go by name, so an operator may since have gained overloads, parameters with defaults
  /// and kinds of argument.
  ValueIds read_call(nb::handle entry, const ValueIds& arguments, frontend::NodeOptions options) {
    const auto name = nb::cast<std::string>(entry["operator"]);
    const auto parameters =
        nb::cast<std::vector<std::pair<std::string, Names>>>(entry["parameters"]);
    const bool has_out = nb::cast<bool>(entry["out"]);
    std::vector<ops::Given> given;
    given.reserve(arguments.size());
    // Overloads that differ in a parameter's kinds may both take None for it.
    for (const auto& [parameter, names] : parameters)
      given.push_back({static_cast<Kinds>(kinds_named(names) & ~kinds::none), parameter});
    if (has_out) given.push_back({kinds::tensor, "out"});
    while (given.size() < arguments.size()) given.push_back({kinds::any});
    const OverloadSet* const overloads = ops::find_overloads(name, Style::script);
    ops::Match match{};
    if (overloads == nullptr || given.size() > arguments.size() ||
        !overloads->try_resolve(given, match)) {
      fail<ValueError>("the pickled kernel needs a form of {} that this release lacks", name);
    }
    options.keeps_numbers = nb::cast<bool>(entry["keeps_numbers"]);
    return builder_.add_call(match, arguments, std::move(options));
  }

  ValueIds read_sequence(nb::handle entry, int depth) {
    require(depth < max_depth);
    for (const nb::handle node : entry["nodes"]) {
      const ValueIds arguments = read_ids(node["arguments"]);
      const auto label = nb::cast<std::string>(node["label"]);
      const nb::object stored = node["results"];
      const auto read_arm = [&](std::size_t arm) {
        ValueIds results = read_sequence(node[arm == 0 ? "then" : "else"], depth + 1);
        require(results.size() == nb::len(stored));
        return results;
      };
      const bool is_call = nb::cast<nb::dict>(node).contains("operator");
      require(is_call || arguments.size() == 1);
      const ValueIds results = is_call ? read_call(node, arguments, {label, nb::len(stored)})
                                       : builder_.add_branch(arguments[0], label, read_arm);
      for (std::size_t i = 0; i < results.size(); ++i) define(stored[i], results[i]);
    }
    return read_ids(entry["results"]);
  }

  frontend::GraphBuilder builder_;
  ValueId value_count_ = 0;
  std::unordered_map<ValueId, ValueId> ids_;  ///< the builder's, by the pickle's
};

nb::object read_kernel(nb::handle entry) {
  try {
    return wrap(KernelImpl::make(Reader().read(entry)));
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
