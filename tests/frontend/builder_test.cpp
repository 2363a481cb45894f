// The graph builder, and the cache of the graphs that eager calls use.

#include "frontend/builder.h"

#include "ir/print.h"
#include "runtime/eager.h"
#include "runtime/kernel_impl.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

TEST(GraphBuilder, FillsGapsWithDefaultsAndAddsNoNodeThatFailsToLower) {
  frontend::GraphBuilder builder;
  const ops::Lowering& lowered = builder.lower_while_building();
  const Tensor example = zeros({6});
  const ir::ValueId x = builder.add_input({"x"}, example);
  const std::vector<ops::Given> given{{ir::kinds::tensor}, {ir::kinds::integer, "step"}};
  const ops::Match match = ops::overloads_of("slice", ops::Style::function).resolve(given);
  EXPECT_ERROR(builder.add_call(match, {x, builder.add_constant(ir::Number{0})}), ValueError,
               "slice: ");
  const frontend::ValueIds result =
      builder.add_call(match, {x, builder.add_constant(ir::Number{2})});
  EXPECT_EQ(lowered.value(result[0]).tensor().layout.sizes, core::Dims{3});
  const ir::Graph graph = builder.finish(result);
  EXPECT_EQ(graph.nodes.size(), 1);
  EXPECT_THAT(ir::print(graph),
              testing::HasSubstr("slice(%0, dim=0, start=None, end=None, step=2)"));
}

TEST(GraphBuilder, JoinsGraphsWithTheirConstantsAndCaptures) {
  const Tensor bias = tensor({10, 20});
  const Kernel part = fuse([&](const Tensor& x) { return x * 2 + bias; });
  frontend::GraphBuilder builder;
  frontend::ValueIds values{builder.add_input({"x"})};
  for (int i = 0; i < 2; ++i) values = builder.add_graph(KernelImpl::of(part).graph, values);
  EXPECT_HOLDS(KernelImpl::make(builder.finish(values))(tensor({1, 2})), int64, 34, 68);
}

TEST(EagerKernels, AreSharedAndThoseOfGrowingListsAreBounded) {
  const auto id_of = [](const char* name, std::size_t length) {
    return (*runtime::EagerKernel(ops::only_overload(name), length)).id;
  };
  EXPECT_EQ(id_of("neg", 0), id_of("negative", 0));
  const std::uint64_t pair = id_of("cat", 2);
  EXPECT_EQ(id_of("cat", 2), pair);
  EXPECT_NE(id_of("stack", 2), pair);
  const std::uint64_t hundred = id_of("cat", 100);
  EXPECT_EQ(id_of("cat", 100), hundred);
  for (std::size_t length = 30'000; length < 30'003; ++length) id_of("cat", length);
  EXPECT_NE(id_of("cat", 100), hundred);
  EXPECT_EQ(id_of("cat", 2), pair);
}

}  // namespace
}  // namespace ridgeline::test
