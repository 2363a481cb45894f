#include "ops/lowering.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/match.h"
#include "core/promotion.h"
#include "ops/bind.h"
#include "ops/resolver.h"

namespace ridgeline::ops {
namespace {

/// The operator's result if its operands are numbers, or 0-dim integers known to hold them.
std::optional<Value> fold_numbers(Call& call, ir::OperatorCall node) {
  const Operator& op = operator_of(node.overload);
  if (!op.on_numbers || node.overload.form != Form::plain) return std::nullopt;
  std::array<Number, 2> operands;
  bool any_tensor = false;
  bool all_integers = true;
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    const std::optional<Number> number = known_number(call.program(), call.arguments()[i]);
    if (op.parameters[i].keyword_only) {
      const bool is_default =
          call.arguments()[i].is_none() ||
          (number && number->slot == Number::constant && number->value.identical(1));
      if (!is_default) return std::nullopt;
    } else if (number) {
      operands.at(i) = *number;
      any_tensor |= call.arguments()[i].is_tensor();
      all_integers &= number->value.kind() == Scalar::Kind::integer;
    } else {
      return std::nullopt;
    }
  }
  if (any_tensor ? !all_integers : !node.keeps_numbers) return std::nullopt;
  const Number result = call.numbers().apply(*op.on_numbers, operands[0], operands[1]);
  if (!any_tensor) return result;
  if (result.value.is_floating_point()) return std::nullopt;
  return call.number_to_tensor(result, core::default_dtype(result.value.kind()));
}

/// Finishes an in-place or `out` call.
Value write_result(Call& call, const Overload& overload, const Value& target, const Value& result) {
  const bool is_out = overload.form == Form::out;
  if (!target.is_tensor()) {
    fail<TypeError>("{} must be a Tensor, but is {}", is_out ? "out" : "input",
                    describe(target.kind()));
  }
  const TensorValue& to = target.tensor();
  const TensorValue& from = result.tensor();
  const bool is_plain_number = call.device() == Device{} && from.layout.rank() == 0;
  if (call.device_of(to) != call.device() && !is_plain_number) {
    fail<RuntimeError>("a result on {} cannot be written to an output on {}", name(call.device()),
                       name(call.device_of(to)));
  }
  if (overload.op->has(out_keeps_dtype) ? from.dtype != to.dtype
                                        : !core::can_cast(from.dtype, to.dtype)) {
    fail<TypeError>("a result of dtype {} cannot be written to an output of dtype {}",
                    name(from.dtype), name(to.dtype));
  }
  // An operator that returns its input, as dropout can, has nothing to write.
  if (!is_out && from.buffer == to.buffer) return target;
  if (from.layout.sizes == to.layout.sizes) return call.assign(to, from);
  if (is_out && core::numel(to.layout.sizes) == 0) return call.copy(from, from.layout, to.dtype);
  fail<ValueError>("a result of shape {} does not fit an output of shape {}",
                   to_string(from.layout.sizes), to_string(to.layout.sizes));
}

/// What it takes to copy a value's text, in units of a list's item.
std::size_t text_cost(const Value& value) {
  const auto* const text = std::get_if<std::string>(&value);
  return text != nullptr ? text->size() / sizeof(Value) : 0;
}

/// What it takes to make or go through a value, in the same units.
std::size_t list_cost(const Value& value) {
  if (value.kind() != kinds::list) return text_cost(value);
  std::size_t cost = value.items().size();
  for (const Value& item : value.items()) cost += text_cost(item);
  return cost;
}

}  // namespace

Lowering::Lowering(const ir::Graph& graph, std::span<const Argument> arguments)
    : graph_(graph), values_(bind(graph, arguments, context_.program)) {}

void Lowering::bind_last_input(const Argument& argument) {
  values_.resize(graph_.value_count);
  values_[graph_.inputs.back().value] =
      bind_input(graph_, graph_.inputs.size() - 1, argument, context_.program);
}

/// Gives their values to the constants and captured tensors that the graph has gained.
void Lowering::take_new_values() {
  values_.resize(graph_.value_count);
  for (std::size_t& i = constants_taken_; i < graph_.constants.size(); ++i)
    values_[graph_.constants[i].id] = graph_.constants[i].value;
  for (std::size_t& i = captured_taken_; i < graph_.captured.size(); ++i)
    values_[graph_.captured[i].id] = bind_captured(graph_, i, context_.program);
}

/// A few nodes can make and walk lists far longer than the graph, so all of them share a limit.
void Lowering::count_items(const Value& value) {
  constexpr std::size_t max_list_items = 1 << 22;
  list_items_ += list_cost(value);
  if (list_items_ > max_list_items)
    fail<ValueError>("the call makes and reads more than {} items of lists", max_list_items);
}

void Lowering::run(const ir::Node& node, std::int32_t position) {
  take_new_values();
  context_.node = position;
  core::match(
      node.operation, [&](const ir::Branch& it) { run_branch(node, it); },
      [&](ir::OperatorCall it) {
        core::in_context(node.label,
                         [&] { set_results(node, *it.overload.op, run_operator(node, it)); });
      });
}

void Lowering::run_branch(const ir::Node& node, const ir::Branch& branch) {
  const std::optional<Number> condition =
      known_number(context_.program, values_[node.arguments[0]]);
  if (!condition) fail<TypeError>("{}: the condition is not a plain number", node.label);
  const ir::Sequence& taken =
      branch.arms[context_.program.numbers.pin(*condition).to_bool() ? 0 : 1];
  for (const std::int32_t position : taken.nodes) run(graph_.nodes[position], position);
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    count_items(values_[taken.results[i]]);
    values_[node.results[i]] = values_[taken.results[i]];
  }
}

Value Lowering::run_operator(const ir::Node& node, ir::OperatorCall operation) {
  const Operator& op = operator_of(operation.overload);
  const Form form = operation.overload.form;
  std::vector<Value> arguments;
  arguments.reserve(std::max(node.arguments.size(), op.parameters.size()));
  const bool takes_one_item = op.name() == "__getitem__";
  for (const ir::ValueId id : node.arguments) {
    if (!takes_one_item) count_items(values_[id]);
    arguments.push_back(values_[id]);
  }
  if (form == Form::out) arguments.pop_back();
  Call call(context_, op, std::move(arguments));
  if (std::optional<Value> folded = fold_numbers(call, operation)) return std::move(*folded);
  Value result = op.lower(call);
  count_items(result);
  if (form == Form::plain) return result;
  const ir::ValueId target = form == Form::out ? node.arguments.back() : node.arguments.front();
  return write_result(call, operation.overload, values_[target], result);
}

void Lowering::set_results(const ir::Node& node, const ir::Schema& op, const Value& result) {
  if (!op.has(unpacks) && !(op.has(returns_pair) && node.results.size() == 2)) {
    for (const ir::ValueId id : node.results) values_[id] = result;
    return;
  }
  const std::vector<Value>& items = result.items();
  if (items.size() != node.results.size())
    fail<ValueError>("cannot unpack {} values into {}", items.size(), node.results.size());
  for (std::size_t i = 0; i < items.size(); ++i) values_[node.results[i]] = items[i];
}

void Lowering::add_output(const Value& value) {
  if (++visited_outputs_ > ir::max_outputs)
    fail<ValueError>("the graph has more than {} outputs", ir::max_outputs);
  if (value.kind() == kinds::list) {
    for (const Value& item : value.items()) add_output(item);
  } else if (value.is_tensor()) {
    context_.program.outputs.push_back(value.tensor());
  } else if ((value.kind() & kinds::number) != 0) {
    Call call(context_, operator_of(only_overload("prim::NumToTensor")), {value});
    add_output(call.op().lower(call));
  } else if (!value.is_none()) {
    fail<TypeError>("the graph returns {}, which is not a Tensor", describe(value.kind()));
  }
}

ir::Program Lowering::finish() && {
  context_.program.statements.reserve(std::min<std::size_t>(graph_.nodes.size(), 64));
  take_new_values();
  for (const std::int32_t position : graph_.main.nodes) run(graph_.nodes[position], position);
  context_.node.reset();
  for (const ir::ValueId id : graph_.main.results) add_output(values_[id]);
  return std::move(context_.program);
}

ir::Program lower(const ir::Graph& graph, std::span<const Argument> arguments) {
  return Lowering(graph, arguments).finish();
}

}  // namespace ridgeline::ops
