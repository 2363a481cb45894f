// What the CUDA kernels ask of memory, as the simulator counts it.

#include "backend/cuda/gpu.h"
#include "backend/cuda/simulator/simulator.h"

namespace ridgeline::test {
namespace {

simulator::Traffic traffic_of(const std::function<void()>& work) {
  cuda::synchronize();
  return simulator::measure([&] {
    work();
    cuda::synchronize();
  });
}

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

/// A kernel, and how many rows it must move for each of its own. A weight counts as one, since
/// every row loads it from the cache.
std::vector<std::pair<Kernel, std::int64_t>> row_kernels(std::int64_t length) {
  return {{fuse([](auto x, auto, auto) { return softmax(x, -1); }), 2},
          {fuse([](auto x, auto, auto) { return log_softmax(x, -1); }), 2},
          {fuse([&](auto x, auto, auto w) { return layer_norm(x, {length}, w); }), 3},
          {fuse([&](auto x, auto r, auto w) {
             return std::vector{x + r, rms_norm(x + r, {length}, w)};
           }),
           5},
          // The gradients of softmax and of a layer norm, given their results.
          {fuse([](auto y, auto g, auto) { return y * (g - sum(g * y, -1, true)); }), 3},
          {fuse([](auto y, auto g, auto w) {
             return g * w - mean(g * w, -1, true) - y * mean(g * w * y, -1, true);
           }),
           4}};
}

TEST(Traffic, OfARowThatFitsIsTheLeastPossible) {
  for (const std::int64_t length : {64, 197, 768, 1001, 4096, 8192}) {
    const std::int64_t rows = length < 1000 ? 8 : 2;
    for (const DType dtype : {DType::bfloat16, DType::float32}) {
      const Tensor x = randn({rows, length}, dtype, gpu);
      const Tensor other = x + 1;
      const Tensor weight = randn({length}, dtype, gpu);
      for (const auto& [kernel, moved] : row_kernels(length)) {
        SCOPED_TRACE(kernel.explain(std::array<Argument, 3>{x, other, weight}));
        const auto traffic =
            traffic_of([&] { kernel.run(std::array<Argument, 3>{x, other, weight}); });
        EXPECT_EQ(traffic.bytes, moved * x.numel() * itemsize(dtype));
        // Rows of an odd length start inside a sector, so a warp's 32 elements reach one more.
        const double most = length % 2 == 0 ? 1 : 1.05 + ratio(1, itemsize(dtype));
        EXPECT_LE(ratio(traffic.sector_bytes, traffic.bytes), most);
      }
    }
  }
}

TEST(Traffic, OfCrossEntropyIsOneReadAndItsGradientAddsOneWrite) {
  const Tensor logits = randn({8, 2000}, DType::float32, gpu);
  const Tensor labels = randint(0, 2000, {8}, DType::int64, gpu);
  const Kernel gradient =
      fuse([](auto x, auto target) { return softmax(x, -1) - one_hot(target, 2000); });
  const std::int64_t bytes = logits.numel() * itemsize(logits.dtype());
  EXPECT_NEAR(ratio(traffic_of([&] { cross_entropy(logits, labels); }).sector_bytes, bytes), 1,
              0.05);
  EXPECT_NEAR(ratio(traffic_of([&] { gradient(logits, labels); }).sector_bytes, 2 * bytes), 1,
              0.05);
}

TEST(Traffic, OfSumsOverColumnsOrEverythingIsCoalesced) {
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    const Tensor x = randn({256, 512}, dtype, gpu);
    const std::int64_t bytes = x.numel() * itemsize(dtype);
    EXPECT_NEAR(ratio(traffic_of([&] { sum(x); }).sector_bytes, bytes), 1, 0.05);
    // Each 32 rows leave a row of float64, which is written and read again.
    const auto columns = traffic_of([&] { sum(x, 0); });
    EXPECT_EQ(columns.bytes, bytes + x.numel() / 32 * 2 * 8 + 512 * itemsize(dtype));
    EXPECT_LT(ratio(columns.sector_bytes, columns.bytes), 1.1);
  }
}

TEST(Traffic, OfTilesIsCoalescedAndFreeOfBankConflicts) {
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor x = ones({128, 128}, dtype, gpu);
    const Tensor odd = ones({127, 127}, dtype, gpu);
    const auto traffic = traffic_of([&] { add(x, x.t()); });
    EXPECT_EQ(traffic.sector_bytes, 3 * x.numel() * itemsize(dtype)) << name(dtype);
    EXPECT_EQ(traffic.bank_conflicts, 0) << name(dtype);
    EXPECT_EQ(traffic_of([&] { add(odd, odd.t()); }).bank_conflicts, 0) << name(dtype);
  }
}

TEST(Traffic, ShowsAStridedAccess) {
  const Tensor x = ones({4096, 8}, DType::float32, gpu);
  const auto traffic = traffic_of([&] { neg(x.select(1, 0)); });
  EXPECT_EQ(traffic.bytes, 4096 * (4 + 4));
  EXPECT_EQ(traffic.sector_bytes, 4096 * (32 + 4));
}

}  // namespace
}  // namespace ridgeline::test
