// What `prepare` takes and refuses, and what its calls give.

#include <fmt/format.h>

#include "support/prepared.h"

#include "backend/cpu/jit/compiler.h"

namespace ridgeline::test {
namespace {

Kernel residual_norm() {
  return fuse([](auto x, auto residual, auto weight) {
    const Tensor total = x + residual;
    return std::pair(rms_norm(total, {200}, weight), total);
  });
}

TEST(Prepared, AnyRowsHaveTheBitsOfACall) {
  const ThreadCount two(2);
  const ridgeline_threads pool = thread_pool();
  const Kernel kernel = planned_for(residual_norm(), tiny_caches());
  const PreparedKernel prepared =
      prepare(kernel, {"float32[*,200]", "float32[*,200]", "float32[200]"});
  for (std::int64_t rows = 0; rows < 70; ++rows) {
    ASSERT_TRUE(matches_jit(kernel, prepared,
                            {randn({rows, 200}), randn({rows, 200}), randn({200})}, {rows}, {},
                            rows % 2 == 0 ? &pool : nullptr));
  }
}

TEST(Prepared, ACallCompilesNothing) {
  const PreparedKernel prepared =
      prepare(fuse([](auto x) { return softmax(x * 3, -1); }), {"float32[*,1..300]"});
  const Tensor x = randn({513, 300});
  const Tensor out = empty(x.sizes());
  std::vector<std::byte> workspace(prepared.workspace_bytes());
  const std::int64_t before = cpu::code_cache_stats().compilations;
  for (const std::int64_t rows : {1, 7, 513}) {
    for (std::int64_t length = 1; length <= 300; ++length)
      ASSERT_EQ(prepared({{x.data(), out.data()}, {rows, length}, {}, workspace}), RIDGELINE_OK);
  }
  EXPECT_EQ(cpu::code_cache_stats().compilations, before);
}

TEST(Prepared, ARangeMayBeReduced) {
  const Kernel kernel = fuse([](auto x) { return std::pair(softmax(x, -1), mean(x, 0)); });
  const PreparedKernel prepared = prepare(kernel, {"float32[60..70,n=120..135]"});
  for (const std::int64_t rows : {60, 64, 65, 70}) {
    for (std::int64_t n = 120; n <= 135; ++n)
      ASSERT_TRUE(matches_jit(kernel, prepared, {randn({rows, n})}, {rows, n}));
  }
}

TEST(Prepared, SeveralSizesMayBeOpen) {
  const ThreadCount three(3);
  const ridgeline_threads pool = thread_pool();
  const Kernel kernel = planned_for(fuse([](auto x, auto cosine, auto sine) {
                                      const std::vector<Tensor> halves = chunk(x, 2, -1);
                                      return x * cosine + cat({-halves[1], halves[0]}, -1) * sine;
                                    }),
                                    tiny_caches());
  const PreparedKernel prepared =
      prepare(kernel, {"float32[*,3,*,16]", "float32[*,16]", "float32[*,16]"});
  for (const std::int64_t batch : {0, 1, 2, 19}) {
    for (const std::int64_t length : {0, 1, 2, 7, 131}) {
      ASSERT_TRUE(
          matches_jit(kernel, prepared,
                      {randn({batch, 3, length, 16}), randn({length, 16}), randn({length, 16})},
                      {batch, length}, {}, &pool));
    }
  }
}

TEST(Prepared, ASizeOfOneHasItsOwnMeaning) {
  const Kernel kernel = fuse([](auto x) { return sum(x.squeeze(), 0); });
  const PreparedKernel prepared = prepare(kernel, {"float32[1..3,5]"});
  EXPECT_EQ(prepared.output_shape(0, {1}), Sizes{});
  EXPECT_EQ(prepared.output_shape(0, {2}), Sizes{5});
  const Kernel by_rows = fuse([](auto x) { return x.squeeze() * 2; });
  const PreparedKernel open = prepare(by_rows, {"float32[*,5]"});
  for (const std::int64_t rows : {1, 2, 3}) {
    EXPECT_TRUE(matches_jit(kernel, prepared, {randn({rows, 5})}, {rows}));
    EXPECT_TRUE(matches_jit(by_rows, open, {randn({rows, 5})}, {rows}));
  }
}

TEST(Prepared, OutputsAreRowMajorAndTheirOwn) {
  const Kernel kernel = fuse([](auto x) {
    const Tensor y = x + 1;
    return std::vector<Tensor>{y, y, y.transpose(1, 2), y.select(1, 0), x};
  });
  const PreparedKernel prepared = prepare(kernel, {"float16[*,3,5]"});
  EXPECT_EQ(prepared.output_count(), 5);
  EXPECT_TRUE(matches_jit(kernel, prepared, {randn({37, 3, 5}, DType::float16)}, {37}));
}

TEST(Prepared, AnInputThatIsChangedInPlaceIsNoOutput) {
  const Kernel kernel = fuse([](auto x, auto y) { return std::pair(x.add_(y), x * 2); });
  const PreparedKernel prepared = prepare(kernel, {"float32[*,8]:[11,1]", "float32[*,8]:[-8,1]"});
  EXPECT_EQ(prepared.output_count(), 1);
  EXPECT_TRUE(matches_jit(kernel, prepared,
                          {randn({21, 11}).slice(1, 0, 8), randn({21, 8}).slice(0, {}, {}, -1)},
                          {21}));
}

TEST(Prepared, WeightsAreReadAfresh) {
  Tensor weight = full({4}, 2.0);
  const Kernel kernel = fuse([&](auto x) { return x * (weight + 1); });
  const PreparedKernel prepared = prepare(kernel, {"float32[*,4]"});
  weight.fill_(5);
  EXPECT_TRUE(matches_jit(kernel, prepared, {randn({9, 4})}, {9}));
}

TEST(Prepared, NumbersVaryEvenWhereTheyChangeTheCode) {
  const Kernel kernel =
      fuse([](auto x, auto exponent, auto divisor) { return pow(x, exponent) / divisor; });
  const PreparedKernel prepared = prepare(kernel, {"float32[40]", "float", "float"});
  for (const double exponent : {2.0, 0.5, -7.0, 1.25, 0.0, 16.0, 17.0}) {
    for (const double divisor : {4.0, 3.0, 0.0})
      ASSERT_TRUE(
          matches_jit(kernel, prepared, {rand({40}), exponent, divisor}, {}, {exponent, divisor}));
  }
  const Kernel whole = fuse([](auto x, auto divisor) { return floor_divide(x, divisor); });
  const PreparedKernel by_int = prepare(whole, {"int32[*]", "int"});
  for (const int divisor : {1, 7, -3, 0, 1 << 20})
    ASSERT_TRUE(matches_jit(whole, by_int, {randint(-999, 999, {50}, DType::int32), divisor}, {50},
                            {divisor}));
}

TEST(Prepared, DrawsContinueFromPieceToPiece) {
  const Kernel kernel = fuse([](auto x) { return dropout(x, 0.25); });
  const PreparedKernel prepared = prepare(kernel, {"float32[*,*,5]"});
  for (const std::int64_t rows : {1, 3, 77})
    ASSERT_TRUE(matches_jit(kernel, prepared, {randn({rows, 9, 5})}, {rows, 9}, {7, 11}));
}

TEST(Prepared, RefusesAnOpenSizeThatDoesNotCountRows) {
  const auto prepare_rows = [](auto function) { prepare(fuse(function), {"float32[rows,8]"}); };
  EXPECT_ERROR(prepare_rows([](auto x) { return sum(x, 0); }), ValueError, "Give it a range");
  EXPECT_ERROR(prepare_rows([](auto x) { return cumsum(x, 0); }), ValueError, "rows does not");
  EXPECT_ERROR(prepare_rows([](auto x) { return x.slice(0, 0, 1'000'000) * 2; }), ValueError,
               "rows does not");
  EXPECT_ERROR(prepare_rows([](auto x) { return x.slice(0, {}, {}, 2) * 2; }), ValueError,
               "rows does not");
  EXPECT_ERROR(prepare_rows([](auto x) { return x - x.select(0, 0); }), ValueError,
               "rows does not");
  EXPECT_ERROR(prepare_rows([](auto x) { return x.view({-1, 16}) * 2; }), ValueError, "view");
}

TEST(Prepared, RefusesAnOpenSizeThatTheGraphTests) {
  const auto graph_with = [](std::string_view test) {
    return compile(fmt::format(R"(graph(%x : Tensor):
      %zero : int = prim::Constant[value=0]()
      %special : int = prim::Constant[value=513]()
      %one : int = prim::Constant[value=1]()
      %list : int[] = prim::Constant[value=[513, 8]]()
      %rows : int = aten::size(%x, %zero)
      %shape : int[] = aten::size(%x)
      %rest : int = {}
      %flag : bool = {}
      %y : Tensor = prim::If(%flag)
        block0():
          %a : Tensor = aten::neg(%x)
          -> (%a)
        block1():
          %b : Tensor = aten::abs(%x)
          -> (%b)
      return (%y))",
                               test.starts_with("aten::Bool") ? "aten::__and__(%rows, %special)"
                                                              : "aten::mul(%rows, %one)",
                               test));
  };
  for (const char* test :
       {"aten::eq(%rows, %special)", "aten::gt(%rows, %special)", "aten::Bool(%rest)",
        "aten::eq(%shape, %list)", "aten::__contains__(%list, %rows)"}) {
    const Kernel kernel = graph_with(test);
    EXPECT_ERROR(prepare(kernel, {"x=float32[*,8]"}), ValueError, "Give it a range") << test;
    const PreparedKernel prepared = prepare(kernel, {"x=float32[512..514,8]"});
    for (const std::int64_t rows : {512, 513, 514})
      EXPECT_TRUE(matches_jit(kernel, prepared, {randn({rows, 8})}, {rows})) << test;
  }
  const Kernel always = graph_with("aten::eq(%rows, %rest)");
  EXPECT_TRUE(matches_jit(always, prepare(always, {"x=float32[*,8]"}), {randn({513, 8})}, {513}));
}

TEST(Prepared, SaysWhatIsWrongWithADescription) {
  const Kernel kernel = fuse([](auto x, auto y) { return x + y; });
  EXPECT_ERROR(prepare(kernel, {"float32[*]"}), ValueError,
               "input 1: the graph does not describe it");
  EXPECT_ERROR(prepare(kernel, {"float32[*]", "1", "2"}), ValueError, "no more inputs");
  EXPECT_ERROR(prepare(kernel, {"float32[-1]", "1"}), ValueError, "\"-1\" is no size");
  EXPECT_ERROR(prepare(kernel, {"float32[8 64]", "1"}), ValueError, "\"8 64\" is no size");
  EXPECT_ERROR(prepare(kernel, {"float32[9..3]", "1"}), ValueError, "is empty");
  EXPECT_ERROR(prepare(kernel, {"float32[n=1..3]", "float32[n=1..4]"}), ValueError,
               "two different ranges");
  EXPECT_ERROR(prepare(kernel, {"float32[3]:[1,1]", "1"}), ValueError, "one stride");
  EXPECT_ERROR(prepare(kernel, {"float32[3]", "real"}), ValueError, "expected a tensor");
  EXPECT_ERROR(prepare(kernel, {"float32[*]", "float32[4]"}), ValueError, "with *=11");
  EXPECT_ERROR(prepare(kernel, {"float32[1..999,2..999]", "1"}), ValueError, "combinations");
  EXPECT_ERROR(prepare(kernel, {"float32[*,*,*,*,*]", "1"}), ValueError, "the limit is 4");
}

TEST(Prepared, TakesADescriptionWithSpacesAndALastComma) {
  const Kernel kernel = fuse([](auto x, auto y) { return x + y; });
  EXPECT_THAT(prepare(kernel, {" float32 [ n = 1 .. 4, 64, ] ", " 1"}).output_shape(0, {3}),
              testing::ElementsAre(3, 64));
}

class PreparedErrors : public testing::Test {
 protected:
  ridgeline_status call(std::vector<const void*> pointers, std::int64_t count = 4,
                        Scalar factor = 2) {
    return prepared({pointers, {count}, {factor}, workspace});
  }

  Tensor table = arange(10);
  PreparedKernel prepared = prepare(fuse([](auto table, auto index, auto factor) {
                                      return floor_divide(factor, index_select(table, 0, index));
                                    }),
                                    {"int64[10]", "int64[*]", "int"});
  std::vector<std::byte> workspace{prepared.workspace_bytes()};
  Tensor index = ones({4}, DType::int64);
  Tensor out = full({5}, -1);
};

TEST_F(PreparedErrors, BadArgumentsWriteNothing) {
  const std::vector<const void*> good{table.data(), index.data(), out.data()};
  EXPECT_EQ(call(good, -1), RIDGELINE_BAD_SIZE);
  EXPECT_EQ(call(good, INT64_MAX), RIDGELINE_BAD_SIZE);
  EXPECT_EQ(call(good, 4, 0.5), RIDGELINE_BAD_NUMBER);
  EXPECT_EQ(call({table.data(), out.data()}), RIDGELINE_BAD_POINTER);
  EXPECT_EQ(call({nullptr, index.data(), out.data()}), RIDGELINE_BAD_POINTER);
  EXPECT_EQ(call({table.data(), index.data(), static_cast<char*>(out.data()) + 1}),
            RIDGELINE_BAD_POINTER);
  EXPECT_EQ(call({table.data(), out.slice(0, 1).data(), out.data()}), RIDGELINE_OVERLAP);
  EXPECT_EQ(call({workspace.data(), index.data(), out.data()}), RIDGELINE_OVERLAP);
  EXPECT_EQ(prepared({good, {4}, {2}, std::span(workspace).subspan(1)}), RIDGELINE_SMALL_WORKSPACE);
  EXPECT_EQ(call({nullptr, nullptr, nullptr}, 0), RIDGELINE_OK);
  EXPECT_HOLDS(out, int64, -1, -1, -1, -1, -1);
  EXPECT_EQ(call(good), RIDGELINE_OK);
  EXPECT_HOLDS(out, int64, 2, 2, 2, 2, -1);
}

TEST_F(PreparedErrors, BadDataIsReported) {
  index.select(0, 3).fill_(10);
  EXPECT_EQ(call({table.data(), index.data(), out.data()}), RIDGELINE_BAD_INDEX);
  index.select(0, 3).fill_(0);
  EXPECT_EQ(call({table.data(), index.data(), out.data()}), RIDGELINE_ZERO_DIVISOR);
  EXPECT_EQ(call({table.data(), index.data(), out.data()}, 3), RIDGELINE_OK);
}

}  // namespace
}  // namespace ridgeline::test
