#include "cli/targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/operator_examples.h"
#include "frontend/builder.h"

namespace ridgeline::cli {
namespace {

using lab::Tensors;
using Inputs = std::vector<GraphInput>;

// Every call starts its dropouts from the same state, so that all have the reference's masks.
constexpr std::uint64_t dropout_seed = 42;

bool can_fuzz(const ir::Schema& op) {
  return op.has(ir::trait::is_pointwise) && !op.has(ir::trait::is_internal);
}

void add_implementation(lab::Case& c, std::string name, const Kernel& kernel,
                        const Inputs& inputs) {
  c.prepared_implementation(std::move(name), [=](Tensors tensors) {
    return [kernel, arguments = arguments_for(inputs, tensors)] {
      Generator generator(dropout_seed);
      return kernel.run(arguments, generator);
    };
  });
}

/// Makes the inputs' integers valid as any of the graph's indices.
void keep_in_range(const Kernel& kernel, Inputs& inputs) {
  const ir::Program program =
      ops::lower(KernelImpl::of(kernel).graph,
                 arguments_for(inputs, make_tensors(inputs, /*with_values=*/false)));
  for (const ir::Statement& statement : program.statements) {
    for (const ir::Word& word : statement.words) {
      const auto* const check = std::get_if<ir::Check>(&word);
      if (check == nullptr || check->fault != core::Fault::index) continue;
      for (GraphInput& input : inputs) input.integer_end = std::min(input.integer_end, check->size);
    }
  }
}

/// Declares the operands and the reference.
void declare_graph(lab::Case& c, const Kernel& kernel, Inputs inputs) {
  keep_in_range(kernel, inputs);
  const std::vector<Tensor> tensors = make_tensors(inputs);
  const auto written = runtime::written_arguments(kernel, arguments_for(inputs, tensors));
  auto tensor = tensors.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].number) continue;
    if (std::ranges::count(written, i) > 0) {
      c.updated(inputs[i].name, *tensor++);
    } else {
      c.input(inputs[i].name, *tensor++);
    }
  }
  c.reference([=](Tensors operands) {
    Generator generator(dropout_seed);
    return runtime::run_reference(kernel, arguments_for(inputs, operands), generator);
  });
}

lab::Benchmark eager_and_fused(const GraphFile& graph, const Inputs& example, lab::Config config,
                               const std::function<Inputs(const lab::Case&)>& inputs_of) {
  const Kernel& fused = graph.kernel();
  // Inputs that the graph refuses are the user's mistake, and not a failed case.
  runtime::written_arguments(fused,
                             arguments_for(example, make_tensors(example, /*with_values=*/false)));
  return {.suite = graph.name() + graph.format(),
          .operators = {graph.name()},
          .configs = {std::move(config)},
          .declare = [=, eager = runtime::unfused(fused)](lab::Case& c) {
            const Inputs inputs = inputs_of(c);
            declare_graph(c, fused, inputs);
            add_implementation(c, "eager", eager, inputs);
            add_implementation(c, "fused", fused, inputs);
          }};
}

std::string size_attribute(std::int64_t example) { return fmt::format("size{}", example); }

std::string operand_name(int position) { return {static_cast<char>('a' + position)}; }

lab::Benchmark example_target(const OperatorExample& example) {
  const auto declare = [kernel = fuse([&](const Tensor& a, const Tensor& b, const Tensor& index) {
                          return example.call(a, b, index);
                        })](lab::Case& c) {
    const lab::Sizes shape = c.sizes("shape");
    const Inputs inputs{{.name = "a", .dtype = c.dtype("dtype"), .sizes = shape},
                        {.name = "b", .dtype = c.dtype("dtype"), .sizes = shape},
                        {.name = "index", .dtype = DType::int64, .sizes = shape}};
    declare_graph(c, kernel, inputs);
    add_implementation(c, "ridgeline", kernel, inputs);
  };
  return {.operators = {std::string(example.name)},
          .configs = lab::cross_product_configs(
              {{"shape", {lab::Sizes(3, 8)}},
               {"dtype", {DType::float32, DType::bfloat16, DType::float64}}}),
          .declare = declare,
          .fuzz = {.sizes = {"shape"}, .strides = true}};
}

}  // namespace

lab::Benchmark graph_benchmark(const GraphFile& graph) {
  Inputs inputs = graph.inputs();
  lab::Config config;
  for (const GraphInput& input : inputs)
    config.attributes.push_back({input.name, to_string(input)});
  // A graph may have dozens of inputs, which would make an unreadable name.
  const auto first_tensor =
      std::ranges::find_if(inputs, [](const auto& input) { return !input.number; });
  if (lab::case_name(graph.name(), config).size() > 80 && first_tensor != inputs.end()) {
    config.attributes = {{first_tensor->name, to_string(*first_tensor)}};
  }
  return eager_and_fused(graph, inputs, config,
                         [inputs](const lab::Case& /*c*/) { return inputs; });
}

lab::Benchmark graph_target(const GraphFile& graph) {
  const Inputs example = graph.inputs(/*invent_sizes=*/true);
  std::set<std::int64_t> varying;
  std::set<std::int64_t> fixed = {0, 1};
  for (std::size_t i = 0; i < example.size(); ++i) {
    for (std::size_t axis = 0; axis < example[i].sizes.size(); ++axis) {
      (graph.may_vary(i, axis) ? varying : fixed).insert(example[i].sizes[axis]);
    }
  }
  std::erase_if(varying, [&](std::int64_t size) { return fixed.contains(size); });

  lab::Config config;
  lab::FuzzSpace space{.strides = true};
  for (const std::int64_t size : varying) {
    config.attributes.push_back({size_attribute(size), size});
    space.sizes.push_back(size_attribute(size));
  }
  lab::Benchmark target = eager_and_fused(graph, example, config, [=](const lab::Case& c) {
    Inputs inputs = example;
    for (GraphInput& input : inputs) {
      input.strides.reset();
      for (std::int64_t& size : input.sizes) {
        if (varying.contains(size)) size = c.integer(size_attribute(size));
      }
    }
    return inputs;
  });
  target.fuzz = space;
  return target;
}

std::vector<std::string> operator_target_names() {
  std::vector<std::string> names;
  for (const ir::Schema& op : ops::operators()) {
    if (!can_fuzz(op)) continue;
    names.emplace_back(op.name());
    if (op.has(ir::trait::has_in_place)) names.push_back(names.back() + "_");
  }
  for (const OperatorExample& example : operator_examples()) names.emplace_back(example.name);
  return names;
}

std::optional<lab::Benchmark> operator_target(const std::string& name) {
  for (const OperatorExample& example : operator_examples()) {
    if (example.name == name) return example_target(example);
  }
  const std::vector<ir::Overload> overloads = ops::overloads_named(name);
  const auto found =
      std::ranges::find_if(overloads, [](ir::Overload it) { return can_fuzz(*it.op); });
  if (found == overloads.end()) return {};
  const auto count = static_cast<int>(found->op->operand_count());

  // A finding shrinks towards the first of each axis. The dtypes after float64 are left out, since
  // few pairs of them promote, and a seed must keep its cases.
  std::vector<lab::Value> dtypes(all_dtypes.begin(),
                                 std::ranges::find(all_dtypes, DType::float64) + 1);
  std::iter_swap(dtypes.begin(), std::ranges::find(dtypes, lab::Value(DType::float32)));
  std::vector<lab::ConfigAxis> axes = {{"shape", {}}};
  for (std::size_t rank = 1; rank <= 4; ++rank) axes[0].values.emplace_back(lab::Sizes(rank, 8));
  for (int i = 0; i < count; ++i) axes.push_back({"dtype_" + operand_name(i), dtypes});

  const auto declare = [kernel = KernelImpl::make(frontend::eager_graph(*found)),
                        count](lab::Case& c) {
    Inputs inputs;
    for (int i = 0; i < count; ++i) {
      inputs.push_back({.name = operand_name(i),
                        .dtype = c.dtype("dtype_" + operand_name(i)),
                        .sizes = c.sizes("shape")});
    }
    declare_graph(c, kernel, inputs);
    add_implementation(c, "ridgeline", kernel, inputs);
  };
  return lab::Benchmark{.operators = {name},
                        .configs = lab::cross_product_configs(axes),
                        .declare = declare,
                        .fuzz = {.sizes = {"shape"}, .strides = true}};
}

}  // namespace ridgeline::cli
