// Which overload a call means, in each calling convention.

#include "ops/resolver.h"

#include "support/engine.h"

namespace ridgeline::test {
namespace {

namespace kinds = ir::kinds;
using ops::Given;
using ops::Style;
using testing::StartsWith;

constexpr Given a_tensor{kinds::tensor};
constexpr Given an_int{kinds::integer};

ops::Match resolve(const char* name, Style style, const std::vector<Given>& given) {
  return ops::overloads_of(name, style).resolve(given);
}

std::string signature(const ops::Match& match) {
  return std::string(match.overload().op->signature);
}

TEST(Resolver, AnIntegerIsADTypeOnlyInTorchScript) {
  EXPECT_THAT(signature(resolve("sum", Style::script, {a_tensor, an_int})),
              StartsWith("sum(Tensor input, DType?"));
  for (const Style style : {Style::function, Style::internal, Style::cpp}) {
    EXPECT_THAT(signature(resolve("sum", style, {a_tensor, an_int})),
                StartsWith("sum(Tensor input, Dims?"));
  }
}

TEST(Resolver, PlacesKeywordsSelfAndOut) {
  const ops::Match gaps =
      resolve("slice", Style::function, {{kinds::integer, "step"}, {kinds::tensor, "input"}});
  EXPECT_EQ(gaps.count, 5);
  EXPECT_EQ(gaps.placed, 0b10001);
  EXPECT_EQ(gaps.source[0], 1);
  EXPECT_EQ(gaps.source[4], 0);
  EXPECT_EQ(resolve("where", Style::method, {a_tensor, a_tensor, an_int}).source[0], 1);
  EXPECT_EQ(resolve("round", Style::script, {a_tensor, a_tensor}).out, 1);
  EXPECT_EQ(resolve("clamp", Style::script, {a_tensor, a_tensor}).out, std::nullopt);
  EXPECT_EQ(resolve("neg", Style::function, {a_tensor, {kinds::none, "out"}}).out, std::nullopt);
  EXPECT_ERROR(resolve("round", Style::cpp, {a_tensor, a_tensor}), TypeError,
               "decimals must be an int, but is a Tensor");
  EXPECT_ERROR(resolve("max", Style::cpp, {an_int}), TypeError, "fit none of its forms");
}

TEST(Resolver, DoesNotDependOnTheOrderOfTheTable) {
  constexpr ir::Kinds choices[] = {kinds::tensor, kinds::integer, kinds::boolean,
                                   kinds::none,   kinds::list,    kinds::any};
  Random random(0);
  int contested = 0;
  for (const ir::Schema& op : ops::operators()) {
    std::vector<ir::Overload> overloads = ops::overloads_named(op.name());
    const ops::OverloadSet forwards("", Style::script, overloads);
    std::ranges::reverse(overloads);
    const ops::OverloadSet backwards("", Style::script, overloads);
    for (int i = 0; i < 300 && overloads.size() > 1; ++i) {
      std::vector<Given> given{a_tensor};
      while (!random.one_in(3)) given.push_back({random.pick(choices)});
      ops::Match first{};
      ops::Match second{};
      const bool fits = forwards.try_resolve(given, first);
      ASSERT_EQ(backwards.try_resolve(given, second), fits);
      if (!fits) continue;
      ++contested;
      ASSERT_EQ(signature(first), signature(second));
      ASSERT_EQ(first.out, second.out);
    }
  }
  EXPECT_GT(contested, 1000);
}

TEST(Resolver, TakesAnInputOfAFusedFunctionForWhateverFits) {
  const Tensor x = tensor({1.0, 3.0, 5.0, 9.0}).view({2, 2});
  EXPECT_HOLDS(fuse([](auto& a, auto& dim) { return NamedOperator("var")(a, dim); })(x, 1), float32,
               2, 8);
  const Kernel keeps =
      fuse([](auto& a, auto& keepdim) { return NamedOperator("amax")(a, 1, keepdim); });
  EXPECT_EQ(keeps(x, true).dim(), 2);
}

}  // namespace
}  // namespace ridgeline::test
