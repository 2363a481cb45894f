// The GPU's kernels beside the CPU's, on the cases that random layouts seldom reach.

#include "backend/cuda/gpu.h"
#include "backend/cuda/plan/grid_plan.h"
#include "runtime/inspect.h"

namespace ridgeline::test {
namespace {

using testing::HasSubstr;

template <class Function>
testing::AssertionResult same_as_cpu(const Function& function, const auto&... inputs) {
  return same_on_gpu(function(inputs.to(gpu)...), function(inputs...));
}

TEST(Kernels, DivideIndicesExactlyAtEveryEdge) {
  __extension__ using Wide = unsigned __int128;
  Random random(1);
  for (const int bits : {32, 64}) {
    const std::int64_t most = INT64_MAX >> (64 - bits);
    for (int i = 0; i < 20'000; ++i) {
      const std::int64_t d = random.between(1, most >> random.between(0, bits - 2));
      const auto [multiplier, shift] = cuda::make_divisor(d, bits);
      ASSERT_EQ(Wide{multiplier} >> bits, 0);
      for (const std::uint64_t n : {d - 1, d, most, most / d * d, most / d * d - 1}) {
        ASSERT_EQ((static_cast<std::uint64_t>(Wide{n} * multiplier >> bits) + n) >> shift, n / d);
      }
    }
  }
}

TEST(Kernels, InlinedFunctionsHaveTheCpusBits) {
  Random random(2);
  const Tensor patterns = randint(INT32_MIN, INT32_MAX, {5000}, DType::int32);
  const Tensor x = cat({from_blob(patterns.data(), {5000}, DType::float32),
                        guarded_vector(5000, DType::float32, random), randn({5001})});
  for (const char* const name : {"exp", "log", "tanh", "erf", "sigmoid", "gelu", "silu", "rsqrt"}) {
    const Kernel kernel = operator_kernel(name);
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      EXPECT_TRUE(same_as_cpu(kernel, x.to(dtype))) << name;
    }
  }
}

TEST(Kernels, RemaindersAreExactHoweverLargeTheQuotient) {
  const Tensor bits = randint(INT64_MIN, INT64_MAX, {2, 300}, DType::int64);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor x = from_blob(bits.data(), {2, 300}, dtype);
    const Inputs inputs{{{x.select(0, 0), x.view({-1})}, {x.select(0, 1), x.view({-1})}}};
    const Kernel kernel = operator_kernel("fmod");
    const Tensor expected = runtime::run_reference(kernel, inputs.arguments())[0];
    EXPECT_TRUE(same_elements(kernel.run(inputs.arguments())[0], expected));
    EXPECT_TRUE(same_on_gpu(kernel(x.select(0, 0).to(gpu), x.select(0, 1).to(gpu)), expected));
  }
}

TEST(Kernels, DropoutHasTheCpusMaskFromEveryOffset) {
  for (const DType dtype : {DType::float64, DType::float32, DType::bfloat16}) {
    const Tensor x = randn({36, 40}, dtype);
    for (const std::int64_t first :
         {std::int64_t{0}, (std::int64_t{1} << 35) - 700, std::int64_t{-700}}) {
      for (std::int64_t offset = first; offset < first + 8; ++offset) {
        const auto drop = [&](const Tensor& t) { return dropout(t, 0.3, true, -42, offset); };
        ASSERT_TRUE(same_as_cpu(drop, x)) << offset;
        ASSERT_TRUE(same_as_cpu(drop, x.t())) << offset;
      }
    }
  }
}

TEST(Kernels, VectorsNarrowToSuitEachAddress) {
  for (const DType dtype : {DType::int8, DType::float16, DType::int32}) {
    const Tensor x = randint(-100, 100, {2, 2048}, dtype);
    for (std::int64_t start = 0; start <= 16; ++start) {
      const auto shifted_sum = [&](const Tensor& t) {
        const Tensor copy = t.clone();
        copy.select(0, 0).slice(0, start, start + 2001).add_(t.select(0, 1).slice(0, 8, 2009));
        return copy;
      };
      ASSERT_TRUE(same_as_cpu(shifted_sum, x)) << start;
    }
  }
}

TEST(Kernels, TilesOfEveryShapeTurnEveryDtype) {
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::float64}) {
    for (const auto& [rows, columns] :
         {std::pair(2, 1500), {3, 130}, {17, 17}, {70, 130}, {700, 3}}) {
      const Tensor a = randint(-9, 9, {2, rows, columns}, dtype);
      const Tensor b = randint(-9, 9, {2, columns, rows}, dtype).transpose(1, 2);
      const Kernel kernel = fuse([](auto x, auto y) { return x * y + y.slice(2, {}, {}, -1); });
      ASSERT_THAT(kernel.explain(std::array<Argument, 2>{a.to(gpu), b.to(gpu)}),
                  HasSubstr("transposed"));
      EXPECT_TRUE(same_as_cpu(kernel, a, b));
      const Kernel wide = planned_for(kernel, {.narrow_elements = 0});
      EXPECT_TRUE(same_on_gpu(wide(a.to(gpu), b.to(gpu)), kernel(a, b)));
    }
  }
}

TEST(Kernels, InputsBeyondSharedMemoryAreReadInPlace) {
  const auto sum_of_layers = [](const Tensor& x) {
    Tensor total = x.select(0, 0);
    for (std::int64_t i = 1; i < 8; ++i) total = total + x.select(0, i).t();
    return total;
  };
  EXPECT_TRUE(same_as_cpu(fuse(sum_of_layers), randn({8, 70, 70}, DType::float64)));
}

TEST(Kernels, TilesMoveVectorsAsFarAsEachAddressAllows) {
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor x = randint(-99, 99, {2, 96, 96}, dtype);
    for (const auto& [left, top] : {std::pair(0, 0), {0, 2}, {4, 0}, {1, 1}}) {
      const auto crossed_sum = [&](const Tensor& t) {
        return t.select(0, 0).slice(1, left, left + 80).slice(0, 0, 48) +
               t.select(0, 1).t().slice(0, top, top + 48).slice(1, 0, 80);
      };
      EXPECT_TRUE(same_as_cpu(crossed_sum, x)) << name(dtype) << left << top;
    }
  }
}

TEST(Kernels, SoftmaxOverColumnsHasTheCpusBits) {
  for (const std::int64_t width : {1, 5, 16, 37, 300})
    EXPECT_TRUE(same_as_cpu([](const Tensor& t) { return softmax(t, 0); }, randn({70, width})));
}

TEST(Kernels, SoftmaxAndTheNormsAgreeWithTheReferenceOnRowsOfAnyLength) {
  Random random(3);
  for (const std::int64_t length : {1, 5, 16, 37, 128, 197, 4096, 16'385, 50'257, 300'000}) {
    const std::array kernels = {
        fuse([](auto x, auto, auto) { return softmax(x, -1); }),
        fuse([](auto x, auto, auto) { return log_softmax(x, -1); }),
        fuse([&](auto x, auto, auto w) { return layer_norm(x, {length}, w, w); }),
        fuse([&](auto x, auto r, auto w) { return rms_norm(x + r, {length}, w); })};
    const std::int64_t rows = length < 1000 ? 19 : length < 5000 ? 2 : 1;
    for (const Kernel& kernel : kernels) {
      for (const std::int64_t lead : {0, 1}) {
        const DType dtype = random.pick(std::array{DType::bfloat16, DType::float32});
        const Tensor memory = randn({lead + (2 * rows + 1) * length}, dtype);
        const auto inputs_on = [&](Device device) {
          const Tensor all = memory.to(device).slice(0, lead).view({-1, length});
          return Inputs{{{all.slice(0, 0, rows), all},
                         {all.slice(0, rows, -1), all},
                         {all.select(0, -1), all}}};
        };
        const Inputs host = inputs_on({});
        const Tensor actual = kernel.run(inputs_on(gpu).arguments())[0];
        ASSERT_TRUE(same_on_gpu(actual, kernel.run(host.arguments())[0])) << length;
        // The interpreter takes exp and log from the C library, whose last bits differ.
        const Tensor expected = runtime::run_reference(kernel, host.arguments())[0];
        const double ulps = dtype == DType::float32 ? 0x1p-21 : 0x1p-7;
        ASSERT_TRUE(
            all(abs(actual.to(Device{}) - expected) <= abs(expected) * ulps).item().to_int())
            << length;
      }
    }
  }
}

TEST(Kernels, SoftmaxHasTheCpusBitsWhetherARowStaysInRegistersOrNot) {
  for (const auto& [width, form] :
       {std::pair(1000, "holding"), {2048, "holding"}, {5001, "looping"}, {5008, "looping"}}) {
    for (const auto& [op, dtype] : {std::pair("softmax", DType::bfloat16),
                                    {"softmax", DType::float32},
                                    {"log_softmax", DType::float16}}) {
      const Tensor x = randn({5, width}, dtype);
      x.select(0, 1).mul_(0);
      x.select(0, 2).slice(0, 7).fill_(-inf);
      x.select(0, 3).select(0, width - 1).fill_(not_a_number);
      const Kernel kernel = planned_for(operator_kernel(op), {.team_threads = 32});
      EXPECT_THAT(kernel.explain(std::array<Argument, 2>{x.to(gpu), -1}), HasSubstr(form));
      EXPECT_TRUE(same_on_gpu(kernel(x.to(gpu), -1), operator_kernel(op)(x, -1))) << op << width;
    }
  }
}

}  // namespace
}  // namespace ridgeline::test
