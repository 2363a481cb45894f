// The verifiers accept what the engine makes, and name each kind of damage.

#include "ir/verify.h"

#include "ops/lowering.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

namespace inst = ir::inst;

template <class IR>
void expect_refused(IR damaged, const std::function<void(IR&)>& damage, const char* message) {
  ASSERT_NO_THROW(ir::verify(damaged));
  damage(damaged);
  EXPECT_ERROR(ir::verify(damaged), RuntimeError, message);
}

class Verifier : public testing::Test {
 protected:
  void graph_with(const std::function<void(ir::Graph&)>& damage, const char* message) const {
    expect_refused(graph_, damage, message);
  }

  /// The first loop is `tmp1 = exp(%0)`, and the second sums that along its rows.
  void program_with(const std::function<void(ir::Program&)>& damage, const char* message) const {
    const Tensor x = zeros({4, 32});
    expect_refused(ops::lower(graph_, std::array{Argument(x)}), damage, message);
  }

  ir::Graph graph_ = detail::KernelImpl::of(fuse([](auto& x) { return sum(exp(x), 1); })).graph;
};

TEST_F(Verifier, RefusesADamagedGraph) {
  graph_with([](auto& it) { std::ranges::reverse(it.main.nodes); },
             "sum: internal error, please report it: expected a value to be defined where");
  graph_with([](auto& it) { it.nodes[1].results = it.nodes[0].results; }, "defined once");
  graph_with([](auto& it) { it.nodes[0].arguments.clear(); }, "its operator's arguments");
  graph_with([](auto& it) { it.main.results = {it.value_count}; }, "a value to exist");
  graph_with([](auto& it) { it.nodes.push_back(it.nodes[0]); }, "every node to be in a sequence");
  graph_with([](auto& it) { it.nodes[0].operation = ir::Branch{}; }, "two arms");
}

TEST_F(Verifier, RefusesADamagedBody) {
  program_with([](auto& it) { it.statements[0].body[1].inputs = {1}; },
               "loop 1: internal error, please report it: expected an input to be an earlier");
  program_with([](auto& it) { it.statements[0].body[1].dtype = DType::float64; }, "result to have");
  program_with(
      [](auto& it) { it.statements[0].body[1].operation = inst::Apply{ir::Primitive::add}; },
      "all its inputs");
  program_with(
      [](auto& it) {
        it.statements[0].body[1] = {inst::Apply{ir::Primitive::bit_or}, DType::float32, {0, 0}};
      },
      "a dtype that the primitive takes");
  program_with([](auto& it) { it.statements[0].body[0].operation = inst::Load{2}; }, "to exist");
  program_with([](auto& it) { it.statements[0].body[0].operation = inst::Count{1}; },
               "suit its operand");
  program_with([](auto& it) { it.statements[0].body.pop_back(); }, "end with its writes");
  program_with(
      [](auto& it) {
        ir::Statement& sum = it.statements[1];
        sum.body.back().dtype = std::get<ir::Strided>(sum.operands[0].source).dtype = DType::bool_;
      },
      "bools to be reduced as integers");
}

TEST_F(Verifier, RefusesDamagedAccessesAndDomains) {
  program_with([](auto& it) { it.statements[0].operands[0].offset += 4; }, "within its buffer");
  program_with([](auto& it) { it.statements[0].operands[0].strides[0] = 0; },
               "an element of its own");
  program_with([](auto& it) { it.statements[0].operands[1].strides.pop_back(); },
               "a stride for each");
  program_with([](auto& it) { it.statements.erase(it.statements.begin()); },
               "written before it is read");
  program_with([](auto& it) { it.statements.pop_back(); }, "an output to be written");
  program_with([](auto& it) { it.statements[1].domain.innermost = ir::Parallel{}; },
               "to have a reduced dimension");
  program_with([](auto& it) { it.statements[1].domain.innermost = ir::Reduced{64}; },
               "no more than values");
  program_with(
      [](auto& it) {
        ir::Accesses& operands = it.statements[0].operands;
        operands[0] = operands[1];
        operands[1].offset += 4;
      },
      "a read to equal any write that it overlaps");
}

}  // namespace
}  // namespace ridgeline::test
