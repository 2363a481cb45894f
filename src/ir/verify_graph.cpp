#include "core/fail.h"
#include "core/match.h"
#include "ir/verify.h"

namespace ridgeline::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : graph_(graph), states_(graph.value_count), reached_(graph.nodes.size()) {}

  void verify() {
    for (const Input& input : graph_.inputs) define(input.value);
    for (const auto& constant : graph_.constants) define(constant.id);
    for (const auto& captured : graph_.captured) define(captured.id);
    verify(graph_.main);
    ensure(std::ranges::count(reached_, false) == 0, "every node to be in a sequence");
  }

 private:
  enum class State : std::uint8_t { undefined, visible, out_of_scope };

  State& state_of(ValueId id) {
    ensure(id >= 0 && id < graph_.value_count, "a value to exist");
    return states_[id];
  }
  void define(ValueId id) {
    ensure(state_of(id) == State::undefined, "a value to be defined once");
    state_of(id) = State::visible;
  }
  void use(std::span<const ValueId> ids) {
    for (const ValueId id : ids)
      ensure(state_of(id) == State::visible, "a value to be defined where it is used");
  }

  void verify(const Sequence& sequence) {
    for (const std::int32_t position : sequence.nodes) {
      ensure(position >= 0 && position < std::ssize(reached_) && !reached_[position],
             "a node to be in one sequence, once");
      reached_[position] = true;
      const Node& node = graph_.nodes[position];
      core::in_context(node.label, [&] { verify(node); });
    }
    use(sequence.results);
    for (const std::int32_t position : sequence.nodes) {
      for (const ValueId id : graph_.nodes[position].results) state_of(id) = State::out_of_scope;
    }
  }

  void verify(const Node& node) {
    use(node.arguments);
    core::match(
        node.operation,
        [&](const OperatorCall& it) {
          const auto [op, form] = it.overload;
          ensure(op != nullptr && (form != Form::out || op->has(trait::has_out)) &&
                     (form != Form::in_place || op->has(trait::has_in_place)),
                 "a form that the operator has");
          const std::size_t outs = form == Form::out ? 1 : 0;
          ensure(node.arguments.size() >= outs && op->takes(node.arguments.size() - outs),
                 "a node to have its operator's arguments");
          ensure(node.results.size() <= 1 || op->gives_several() || op->has(trait::unpacks),
                 "a node to have its operator's results");
        },
        [&](const Branch& it) {
          ensure(node.arguments.size() == 1 && it.arms.size() == 2,
                 "a branch to have a condition and two arms");
          for (const Sequence& arm : it.arms) {
            ensure(arm.results.size() == node.results.size(),
                   "each arm to give the branch's results");
            verify(arm);
          }
        });
    for (const ValueId id : node.results) define(id);
  }

  const Graph& graph_;
  std::vector<State> states_;
  std::vector<bool> reached_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph).verify(); }

}  // namespace ridgeline::ir
