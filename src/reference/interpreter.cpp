#include "reference/interpreter.h"

#include <optional>

#include "core/match.h"
#include "core/philox.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "core/walk.h"
#include "ir/combiner.h"
#include "ops/lowering.h"
#include "reference/arithmetic.h"
#include "ridgeline/factories.h"

namespace ridgeline::reference {
namespace {

namespace inst = ir::inst;
using Scalars = boost::container::small_vector<Scalar, 16>;

/// `values` has those of the instructions before it in `body`.
Scalar apply(const ir::Instruction& instruction, const ir::Body& body, const Scalars& values) {
  std::array<Scalar, 3> inputs;
  std::ranges::transform(instruction.inputs, inputs.begin(), [&](auto at) { return values[at]; });
  return compute(instruction.as<inst::Apply>()->primitive, body[instruction.inputs[0]].dtype,
                 inputs[0], inputs[1], inputs[2]);
}

/// The function's parameters are its first instructions, and the rest are primitives.
Scalars call(const ir::Combiner::Function& function, Scalars values) {
  for (const ir::Instruction& it : std::span(function.body).subspan(values.size())) {
    values.push_back(core::convert(it.dtype, apply(it, function.body, values)));
  }
  Scalars results;
  for (const std::int32_t position : function.results) results.push_back(values[position]);
  return results;
}

/// Combines the values along a reduced dimension, in the order that ir::Reduced gives.
class Accumulator {
 public:
  Accumulator(const ir::Domain& domain, ir::Reduction reduction, DType of_values, DType dtype)
      : combiner_(ir::combiner_for(reduction, dtype)),
        batch_combiner_(ir::combiner_for(reduction, of_values)),
        start_(combiner_.state_size(), core::convert(dtype, combiner_.identity)),
        partials_(std::get<ir::Reduced>(domain.innermost).partials),
        batch_(std::get<ir::Reduced>(domain.innermost).batch),
        size_(domain.sizes.back()) {}

  /// Gives the result with the last value, and then starts again.
  std::optional<Scalar> add(Scalar value) {
    if (seen_ == 0) states_.assign(partials_, start_);
    if (seen_ == 0) waiting_.assign(partials_, {});
    const bool is_left_over = seen_ >= size_ / partials_ * partials_;
    const std::int64_t own = is_left_over ? seen_ - (size_ - partials_) : seen_ % partials_;
    waiting_[own].push_back(value);
    if (std::ssize(waiting_[own]) == batch_) take_batch(own);
    if (++seen_ < size_) return std::nullopt;
    seen_ = 0;
    for (std::int64_t i = 0; i < partials_; ++i) take_batch(i);
    for (Scalars& partial : states_) partial = call(combiner_.finish, partial);
    for (std::int64_t half = partials_ / 2; half > 0; half /= 2) {
      for (std::int64_t i = 0; i < half; ++i) {
        states_[i] = call(combiner_.merge, {states_[i][0], states_[i + half][0]});
      }
    }
    return states_[0][0];
  }

 private:
  static void update(const ir::Combiner& combiner, Scalars& state, Scalar value) {
    state.push_back(value);
    state = call(combiner.update, state);
  }

  void take_batch(std::int64_t partial) {
    Scalars batch = start_;
    for (const Scalar value : std::exchange(waiting_[partial], {}))
      update(batch_combiner_, batch, value);
    update(combiner_, states_[partial], call(batch_combiner_.finish, batch)[0]);
  }

  ir::Combiner combiner_;
  ir::Combiner batch_combiner_;
  Scalars start_;
  std::int64_t partials_;
  std::int64_t batch_;
  std::int64_t size_;
  std::int64_t seen_ = 0;
  std::vector<Scalars> states_;
  std::vector<Scalars> waiting_;  ///< for each partial result, the values of its next batch
};

void run_statement(const ir::Graph& graph, const ir::Statement& statement,
                   const std::vector<Tensor>& tensors, const ir::NumberSlots& numbers) {
  std::vector<Ints> strides;
  for (const ir::Access& operand : statement.operands) strides.emplace_back(operand.strides);
  Scalars values(statement.body.size());
  std::optional<Accumulator> accumulator;
  std::optional<ir::Combiner> combiner;
  const auto combiner_of = [&](ir::Reduction reduction, DType dtype) -> const ir::Combiner& {
    return combiner ? *combiner : combiner.emplace(ir::combiner_for(reduction, dtype));
  };

  std::int64_t indices_done = 0;
  const auto run_index = [&](Ints offsets) {
    const auto address = [&](std::size_t operand, std::uint64_t index = 0) {
      const ir::Access& access = statement.operands[operand];
      std::int64_t elements = offsets[operand];
      if (const ir::Indexed* const it = access.indexed())
        elements +=
            it->stride * static_cast<std::int64_t>(std::min<std::uint64_t>(index, it->size - 1));
      return static_cast<char*>(tensors[access.memory()->buffer].data()) + access.offset +
             elements * access.unit();
    };
    const auto check_of = [&](std::size_t word) {
      return std::get<ir::Check>(statement.words[word]);
    };
    const auto count = [&](std::size_t operand) -> std::uint64_t {
      const ir::Access& access = statement.operands[operand];
      const std::uint64_t start = numbers[std::get<ir::Counted>(access.source).start_slot].to_int();
      return start + access.offset + offsets[operand];
    };
    for (std::size_t i = 0; i < values.size(); ++i) {
      const ir::Instruction& instruction = statement.body[i];
      const DType dtype = instruction.dtype;
      const Scalar input = values[instruction.inputs[0]];
      const Scalar value = core::match(
          instruction.operation,
          [&](inst::Apply) { return apply(instruction, statement.body, values); },
          [&](inst::Constant it) { return core::load(dtype, &it.bits); },
          [&](inst::Number it) {
            return numbers[std::get<ir::NumberUse>(statement.words[it.word]).slot];
          },
          [&](inst::Load it) { return core::load(dtype, address(it.operand)); },
          [&](inst::Gather it) { return core::load(dtype, address(it.operand, input.to_int())); },
          [&](inst::Count it) { return Scalar(count(it.operand)); },
          [&](inst::Draw it) {
            return Scalar(core::dropout_draw(input.to_int(), count(it.operand)));
          },
          [&](inst::CheckNonzero it) {
            if (!input.to_bool()) raise(graph, check_of(it.word), 1);
            return input;
          },
          [&](inst::CheckIndex it) {
            const std::int64_t index = input.to_int();
            const std::int64_t low = values[instruction.inputs[1]].to_int();
            const std::int64_t size = values[instruction.inputs[2]].to_int();
            if (index < low || index >= size)
              raise(graph, check_of(it.word), std::bit_cast<std::uint64_t>(index) - low);
            return input;
          },
          [&](inst::Scan it) {
            const ir::Combiner& combiner = combiner_of(it.reduction, dtype);
            const bool starts = indices_done % statement.domain.sizes.back() == 0;
            return call(combiner.merge,
                        {starts ? core::convert(dtype, combiner.identity) : values[i], input})[0];
          },
          [&](inst::Scatter it) {
            const std::int64_t index = values[instruction.inputs[1]].to_int();
            if (index < 0 || index >= statement.operands[0].indexed()->size) return Scalar();
            const DType merged = statement.body[instruction.inputs[0]].dtype;
            const Scalar old = core::convert(merged, core::load(dtype, address(0, index)));
            core::store(dtype, address(0, index),
                        it.reduction
                            ? call(combiner_of(*it.reduction, merged).merge, {old, input})[0]
                            : input);
            return Scalar();
          },
          [&](inst::Store it) {
            core::store(dtype, address(it.operand), input);
            return Scalar();
          },
          [&](inst::Reduce it) {
            if (!accumulator)
              accumulator.emplace(statement.domain, it.reduction,
                                  statement.body[instruction.inputs[0]].dtype, dtype);
            const std::optional<Scalar> result = accumulator->add(core::convert(dtype, input));
            if (result) core::store(dtype, address(0), *result);
            return Scalar();
          },
          [](inst::Prefetch) { return Scalar(); }, [](inst::Parameter) { return Scalar(); });
      values[i] = core::convert(dtype, value);
    }
    ++indices_done;
  };
  core::walk(statement.domain.sizes, strides, 0, core::numel(statement.domain.sizes), run_index);
}

}  // namespace

std::vector<Tensor> run(const ir::Graph& graph, std::span<const Argument> arguments,
                        Generator& generator) {
  const ir::Program program = ops::lower(graph, arguments);
  ir::NumberSlots numbers = program.numbers.initial_values();
  // A call that draws nothing does not read its generator, as `tracer::next_draw` can show.
  if (program.generator_draws != 0) {
    numbers[ir::NumberProgram::seed_slot] = generator.seed();
    numbers[ir::NumberProgram::offset_slot] = generator.advance(program.generator_draws);
  }

  std::vector<Tensor> tensors;
  for (const ir::Buffer& buffer : program.buffers) {
    if (buffer.device != Device{}) throw RuntimeError("the reference interpreter runs on the CPU");
    if (!buffer.is_external()) {
      tensors.push_back(empty_strided(buffer.layout.sizes, buffer.layout.strides, buffer.dtype));
      continue;
    }
    const core::Signature signature{
        .dtype = buffer.dtype, .device = {}, .read_only = buffer.read_only};
    tensors.push_back(core::Blueprint(signature, buffer.layout, 0)
                          .view_of(graph.external(buffer.origin, arguments), buffer.shift_bytes()));
  }
  for (const ir::Statement& it : program.statements) run_statement(graph, it, tensors, numbers);

  std::vector<Tensor> outputs;
  outputs.reserve(program.outputs.size());
  for (const ir::TensorValue& output : program.outputs) {
    const Tensor& base = tensors[output.buffer];
    const core::Signature signature{
        .dtype = output.dtype, .device = {}, .read_only = base.is_read_only()};
    outputs.push_back(core::Blueprint(signature, output.layout, 0).view_of(base));
  }
  return outputs;
}

}  // namespace ridgeline::reference
