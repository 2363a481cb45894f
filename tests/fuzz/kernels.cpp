#include "fuzz/kernels.h"

#include "fuzz/fuzzing.h"
#include "ops/lowering.h"
#include "runtime/dispatch.h"
#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

namespace kinds = ir::kinds;

/// Larger work is compiled, but not run.
constexpr std::int64_t max_elements = 5000;
/// More than this takes seconds to compile, and shows nothing new.
constexpr std::size_t max_statements = 300;

bool is_small(Ints sizes) { return core::numel(sizes) <= max_elements; }

/// The declared sizes, with small ones where they are open.
Sizes sizes_for(const ir::Input& input) {
  Sizes sizes = input.type.sizes ? Ints(*input.type.sizes).to_vector() : Sizes{2, 3, 4};
  for (std::int64_t& size : sizes) size = size < 0 ? 1 - size % 5 : size;
  return sizes;
}

Inputs inputs_for(const Kernel& kernel, Random& random) {
  Inputs inputs;
  for (const ir::Input& input : runtime::inputs_of(kernel)) {
    if ((input.type.kinds & kinds::tensor) == 0) continue;
    const DType dtype = input.type.dtype.value_or(DType::float32);
    inputs.tensors.push_back(random_view(sizes_for(input), dtype, random, false));
  }
  return inputs;
}

std::vector<Argument> arguments_for(const Kernel& kernel, const Inputs& inputs) {
  std::vector<Argument> arguments;
  auto tensor = inputs.tensors.begin();
  for (const ir::Input& input : runtime::inputs_of(kernel)) {
    if ((input.type.kinds & kinds::tensor) != 0) {
      arguments.emplace_back((tensor++)->view);
    } else if ((input.type.kinds & kinds::number) == kinds::boolean) {
      arguments.emplace_back(true);
    } else if ((input.type.kinds & kinds::number) == kinds::floating) {
      arguments.emplace_back(0.5);
    } else {
      arguments.emplace_back(3);
    }
  }
  return arguments;
}

bool has_small_inputs(const Kernel& kernel) {
  return std::ranges::all_of(runtime::inputs_of(kernel), [](const ir::Input& input) {
    double elements = 1;
    for (const std::int64_t size : sizes_for(input)) elements *= std::max<std::int64_t>(size, 1);
    return elements <= max_elements;
  });
}

bool is_small(const ir::Program& program) {
  const auto small_buffer = [](const ir::Buffer& it) { return is_small(it.layout.sizes); };
  const auto small_loop = [](const ir::Statement& it) { return is_small(it.domain.sizes); };
  const auto small_output = [](const ir::TensorValue& it) { return is_small(it.layout.sizes); };
  return std::ranges::all_of(program.buffers, small_buffer) &&
         std::ranges::all_of(program.statements, small_loop) &&
         std::ranges::all_of(program.outputs, small_output);
}

/// The reference takes its math functions from libm, and a NaN's bits are not promised.
bool has_one_answer(const ir::Program& program) {
  const auto changes_dtype = [&](const ir::Access& it) {
    return it.memory() && it.dtype() != program.buffers[it.memory()->buffer].dtype;
  };
  const auto is_reinterpreted = [&](const ir::TensorValue& it) {
    return it.dtype != program.buffers[it.buffer].dtype;
  };
  return std::ranges::none_of(program.outputs, is_reinterpreted) &&
         std::ranges::none_of(program.statements, [&](const ir::Statement& statement) {
           return std::ranges::any_of(statement.operands, changes_dtype) ||
                  std::ranges::any_of(statement.body, [](const ir::Instruction& it) {
                    if (it.as<ir::inst::Scan>())
                      return it.as<ir::inst::Scan>()->reduction == ir::Reduction::log_sum_exp;
                    const auto* const apply = it.as<ir::inst::Apply>();
                    return apply && (info(apply->primitive).typing == ir::Typing::approximate ||
                                     apply->primitive == ir::Primitive::copysign);
                  });
         });
}

void check(const Kernel& kernel, std::string_view text) {
  if (!has_small_inputs(kernel)) return;
  Random first(text.size() / 64);
  Random second = first;
  const Inputs ours = inputs_for(kernel, first);
  const Inputs theirs = inputs_for(kernel, second);
  const std::vector<Argument> arguments = arguments_for(kernel, ours);

  const ir::Program program = ops::lower(detail::KernelImpl::of(kernel).graph, arguments);
  if (program.statements.size() > max_statements) return;
  if (!is_small(program)) return runtime::prepare(detail::KernelImpl::of(kernel), arguments);

  Generator our_generator(1);
  const std::vector<Tensor> actual = kernel.run(arguments, our_generator);
  if (!has_one_answer(program) || text.find("empty") != std::string_view::npos) return;
  Generator their_generator(1);
  std::vector<Tensor> expected;
  try {
    expected = runtime::run_reference(kernel, arguments_for(kernel, theirs), their_generator);
  } catch (const IndexError& error) {
    require(false, std::string("only the reference raised ") + error.what());
  }
  const testing::AssertionResult same = same_outcome(actual, ours, expected, theirs);
  require(static_cast<bool>(same), same.message());
}

}  // namespace

void check_graph_text(std::string_view text, const std::function<Kernel()>& read) {
  try {
    check(read(), text);
  } catch (const Error& error) {
    // A message may also just quote the text.
    const auto speaks_of_a_bug = [](std::string_view words) {
      return words.find("internal error") != std::string_view::npos;
    };
    require(!speaks_of_a_bug(error.what()) || speaks_of_a_bug(text), error.what());
  }
}

}  // namespace ridgeline::test
