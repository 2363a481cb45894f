// Gathers, scatters, scans, windows and random values: beside the reference, and with bad indices.

#include <atomic>
#include <map>
#include <thread>

#include "core/plain.h"
#include "core/recorder.h"
#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using enum DType;

/// An operator on data `x` and `y`, and indices `i` for `dim`. All three have one shape, of rank 3.
using Use =
    std::function<Tensor(const Tensor& x, const Tensor& y, const Tensor& i, std::int64_t dim)>;

/// One line of the indices along `dim`.
Tensor line_of(const Tensor& i, std::int64_t dim) {
  return movedim(i, dim, 2).select(0, 0).select(0, 0);
}

std::vector<Tensor> placed(const Tensor& index, std::int64_t dim) {
  std::vector<Tensor> indices(dim);
  indices.push_back(index);
  return indices;
}

const std::map<std::string, Use>& uses_of_indices() {
  static const std::map<std::string, Use> uses{
      {"gather", [](auto& x, auto& y, auto& i, auto dim) { return gather(x * y, dim, i) + y; }},
      {"take_along_dim",
       [](auto& x, auto&, auto& i, auto dim) { return take_along_dim(x, i, dim); }},
      {"index_select", [](auto& x, auto& y, auto& i,
                          auto dim) { return sum(index_select(x, dim, line_of(i, dim)) * y, -1); }},
      {"index", [](auto& x, auto&, auto& i,
                   auto dim) { return index(x, placed(i.select(0, 0).slice(1, 0, 3), dim)); }},
      {"index_put", [](auto& x, auto& y, auto& i,
                       auto dim) { return index_put(x, placed(line_of(i, dim), dim), y, true); }},
      {"index_copy_", [](auto& x, auto& y, auto& i,
                         auto dim) { return index_copy_(x, dim, line_of(i, dim), y * y); }},
      {"index_add_",
       [](auto& x, auto& y, auto& i, auto dim) { return index_add_(x, dim, line_of(i, dim), y); }},
      {"index_fill_",
       [](auto& x, auto&, auto& i, auto dim) { return index_fill_(x, dim, line_of(i, dim), 1); }},
      {"at_",
       [](auto& x, auto& y, auto& i, auto dim) {
         const std::vector<Tensor> indices = placed(line_of(i, dim), dim);
         const Tensor values = y.to(dim == 0 ? float32 : float64);
         const std::array<Argument, 4> arguments{x, std::span(indices), values,
                                                 dim == 1 ? "maximum" : "add"};
         return core::active_recorder->record("numpy::at_", arguments);
       }},
      {"scatter", [](auto& x, auto& y, auto& i, auto dim) { return scatter(x, dim, i, y); }},
      {"scatter_add_",
       [](auto& x, auto&, auto& i, auto dim) { return scatter_add_(x, dim, i, x); }},
      {"scatter_reduce", [](auto& x, auto& y, auto& i, auto dim) {
         return scatter_reduce(x, dim, i, y, dim == 0 ? "prod" : "amax", dim == 1);
       }}};
  return uses;
}

/// Indices that are in range if `bad` is absent. Otherwise that one stands in the first line's end.
Inputs data_and_indices(Random& random, std::int64_t dim, std::optional<std::int64_t> bad = {}) {
  Sizes sizes = random_sizes(random, 3, 6000);
  sizes.resize(3, 1);
  for (std::int64_t& size : sizes) size = std::max<std::int64_t>(size, 1);
  const DType dtype = random.one_in(2) ? float32 : random.pick(all_dtypes);
  Inputs inputs{{random_view(sizes, dtype, random, false), random_view(sizes, dtype, random, true),
                 random_view(sizes, bad || random.one_in(2) ? int64 : int32, random, !bad)}};
  const auto& [view, memory] = inputs.tensors[2];
  Generator generator(random.bits());
  const std::int64_t end = random.one_in(4) ? 1 : sizes[dim];
  core::plain_copy(memory, randint(0, end, memory.sizes(), int64, {}, generator));
  if (bad) core::plain_fill(line_of(view, dim).select(0, 0), *bad + (*bad == 0 ? sizes[dim] : 0));
  return inputs;
}

Kernel on_many_processors(const Kernel& kernel, Random& random) {
  backend::Hardware hardware = tiny_caches(random.pick(std::array{16, 32, 64}));
  hardware.processors = random.pick(std::array{1, 2, 8});
  hardware.l2_bytes = random.pick(std::array{256, 8192});
  return random.one_in(4) ? kernel : planned_for(kernel, hardware);
}

class IndexingAtThreadCount : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Threads, IndexingAtThreadCount, testing::Values(1, 5),
                         testing::PrintToStringParamName());

TEST_P(IndexingAtThreadCount, MatchesTheReferenceOnAnyLayout) {
  const ThreadCount threads(GetParam());
  Random random(GetParam());
  for (const auto& [name, use] : uses_of_indices()) {
    for (int n = 0; n < case_count(24); ++n) {
      const std::int64_t dim = n % 3;
      const Kernel kernel = fuse([&](auto& x, auto& y, auto& i) { return use(x, y, i, dim); });
      ASSERT_TRUE(matches_reference(on_many_processors(kernel, random), random.bits(),
                                    [&](Random& it) { return data_and_indices(it, dim); }))
          << name;
    }
  }
}

TEST_P(IndexingAtThreadCount, RaisesForABadIndexAndStaysInsideGuardPages) {
  const ThreadCount threads(GetParam());
  Random random(GetParam());
  // 0 stands for the size.
  constexpr std::array<std::int64_t, 6> bad = {0,         -7000,     1LL << 32,
                                               1LL << 61, INT64_MAX, INT64_MIN};
  for (const auto& [name, use] : uses_of_indices()) {
    for (int n = 0; n < case_count(6); ++n) {
      const std::int64_t dim = n % 3;
      const Kernel kernel = on_many_processors(
          fuse([&](auto& x, auto& y, auto& i) { return use(x, y, i, dim); }), random);
      Random twin = random;
      const Inputs inputs = data_and_indices(random, dim, bad[n % bad.size()]);
      const std::int64_t size = inputs.tensors[0].view.size(dim);
      EXPECT_ERROR(on_test_device(inputs, kernel), IndexError,
                   fmt::format("{}: index {} is out of range for size {}", name,
                               n % 6 == 0 ? size : bad[n % 6], size));
      EXPECT_TRUE(same_outcome({}, inputs, {}, data_and_indices(twin, dim, bad[n % bad.size()])))
          << name;
    }
  }
}

TEST_P(IndexingAtThreadCount, WindowsAndScansMatchTheReference) {
  using Window = std::function<Tensor(const Tensor&, std::int64_t)>;
  const std::vector<Window> windows{
      [](auto& x, auto k) { return cumsum(x * x, k % 3) * 2; },
      [](auto& x, auto k) { return NamedOperator("cumprod_")(x, k % 3); },
      [](auto& x, auto k) { return cummax(x, k % 3).second; },
      [](auto& x, auto k) { return avg_pool2d(pad(x, {1, 1, 1, k % 2}, "reflect"), 3, 1) * 2; },
      [](auto& x, auto k) { return pad(-x, {k % 3 - 1, 2, 1, 0}, "replicate"); },
      [](auto& x, auto k) { return x * roll(x, {k, -1}, {2, k % 2}); },
      [](auto& x, auto k) { return diff(pad(x, {2, 1}, "circular"), 1 + k % 2); },
      [](auto& x, auto k) { return max_pool2d(x, 2 + k % 5, 1 + k % 2, 1); },
      [](auto& x, auto k) { return adaptive_max_pool2d(x, {3, 1 + k}).second; },
      [](auto& x, auto k) { return adaptive_avg_pool1d(x, 1 + k); },
      [](auto& x, auto k) { return interpolate(x, 1 + 7 * k, k % 2 == 0 ? "nearest" : "linear"); },
      [](auto& x, auto k) { return rand_like(x) + randint_like(x, -k, 3); }};
  const ThreadCount threads(GetParam());
  Random random(GetParam());
  for (const Window& window : windows) {
    for (std::int64_t k = 0; k < case_count(8); ++k) {
      const auto make_inputs = [](Random& it) {
        const Sizes sizes{it.between(1, 9), it.between(6, 20),
                          it.between(6, it.one_in(2) ? 20 : 90)};
        return Inputs{{random_view(sizes, it.pick(floating_dtypes), it, false)}};
      };
      const Kernel kernel = fuse([&](auto& x) { return window(x, k % 12); });
      ASSERT_TRUE(
          matches_reference(on_many_processors(kernel, random), random.bits(), make_inputs));
    }
  }
}

TEST(Indices, ThatAnotherThreadChangesReachNothingOutsideTheTensor) {
  Random random(0);
  const Tensor table = guarded_vector(1024, float32, random);
  const Tensor indices = zeros({4096}, int64);
  const Tensor values = ones({4096});
  std::atomic<bool> stop = false;
  const std::jthread changer([&, data = indices.data<std::int64_t>()] {
    for (std::int64_t turn = 0; !stop; ++turn) {
      for (const std::int64_t value : {turn % 2 == 0 ? 1024 : -1025, 5})
        std::atomic_ref(data[turn % 4096]).store(value, std::memory_order_relaxed);
    }
  });
  for (int call = 0; call < 2000; ++call) {
    try {
      call % 2 == 0 ? index_add_(table, 0, indices, values) : take(table, indices);
    } catch (const IndexError& error) {
      EXPECT_THAT(error.what(),
                  testing::ContainsRegex("index (1024|-1025) is out of range for size 1024"));
    }
  }
  stop = true;
}

TEST(Indices, AreCheckedEvenWhereNothingReadsTheResult) {
  const Tensor x = zeros({3});
  const Tensor last_is_bad = tensor({0, 1, 3});
  EXPECT_ERROR(fuse([](auto& t, auto& i) { return take(t, i).slice(0, 0, 2) + 1; })(x, last_is_bad),
               IndexError, "take: index 3");
  EXPECT_ERROR(fuse([](auto& t, auto& i) { return take(t, i), t + 1; })(x, last_is_bad), IndexError,
               "take: index 3");
}

TEST(Scatter, TakesRepeatedIndicesInOrder) {
  const Tensor twice = tensor({1, 0, 1, 1});
  EXPECT_HOLDS(index_copy(zeros({3}), 0, twice, tensor({1.0, 2.0, 3.0, 4.0})), float32, 2, 4, 0);
  // In any other order, the 1 would be lost.
  EXPECT_HOLDS(index_add(zeros({2}), 0, twice, tensor({1e8, 2.0, -1e8, 1.0})), float32, 2, 1);
  EXPECT_HOLDS(bincount(twice, 3), int64, 1, 3, 0);
}

TEST(Scatter, RefusesAHugeEmbeddingBeforeItCountsIndices) {
  const Kernel backward = compile(R"(graph(%gradient : Tensor, %indices : Tensor, %rows : int):
    %scales : bool = prim::Constant[value=1]()
    %y : Tensor = aten::embedding_dense_backward(%gradient, %indices, %rows, %rows, %scales)
    return (%y))");
  EXPECT_HOLDS(backward(full({2, 1}, 3.0), tensor({1, 1}), 2), float32, 0, 3);
  EXPECT_ERROR(backward(ones({2, 1}), tensor({1, 1}), std::int64_t{1} << 62), ValueError,
               "too large");
}

TEST(Scatter, RoundsAHalfTypeOnceHoweverLargeTheTarget) {
  for (const std::int64_t size : {1, 100'000}) {
    const Tensor sums =
        index_add_(zeros({size}, bfloat16), 0, zeros({1024}, int64), ones({1024}, bfloat16));
    EXPECT_HOLDS(sums.slice(0, 0, 1), bfloat16, 1024);
    EXPECT_HOLDS(sum(sums), bfloat16, 1024);
  }
}

TEST(Scan, GivesALongRowTheSameBitsInAnyBatchAndNeverFalls) {
  Generator generator(1);
  const Tensor rows = rand({3, 140'001}, float64, {}, generator);
  const Tensor totals = cumsum(rows, 1);
  EXPECT_TRUE(same_elements(cumsum(rows.select(0, 1), 0), totals.select(0, 1)));
  EXPECT_TRUE(same_elements(cumsum(rows.t().contiguous(), 0).t(), totals));
  EXPECT_HOLDS(any(diff(totals) < 0), bool_, false);
  EXPECT_HOLDS(amax(abs(cumsum(ones({140'001}, int32), 0) - arange(1, 140'002))), int64, 0);
}

TEST(RandomValues, InAKernelAreThoseOfTheFactories) {
  const auto draw_all = [](const Tensor& like, DType dtype) {
    return std::vector{rand({5, 301}, dtype), dropout(like), randn({5, 301}, dtype),
                       randint(-3, 4, {7}, dtype), randint(INT64_MIN, INT64_MAX, {999})};
  };
  for (const DType dtype : floating_dtypes) {
    const Tensor like = ones({5, 301}, dtype);
    const Kernel kernel = fuse([&](auto& x) { return draw_all(x, dtype); });
    manual_seed(7);
    const std::array eager{draw_all(like, dtype), draw_all(like, dtype)};
    manual_seed(7);
    for (const std::vector<Tensor>& expected : eager)
      EXPECT_TRUE(same_outcome(kernel.run(std::array{Argument(like)}), {}, expected, {}));
    manual_seed(7);
    EXPECT_TRUE(same_elements(rand_like(like.t().contiguous().t()), eager[0][0]));
  }
}

}  // namespace
}  // namespace ridgeline::test
