// Random programs that pay no heed to which dimensions vary. Each must be refused, or else have the
// bits of the just-in-time compiler at every size.

#include <fmt/ranges.h>

#include "support/prepared.h"

namespace ridgeline::test {
namespace {

/// `dim` and `other` are dimensions of `v`, `k` is from 1 to 4, and `y` is the second input.
struct Choice {
  const Tensor& y;
  std::int64_t dim;
  std::int64_t other;
  std::int64_t k;
};
using Step = Tensor (*)(const Tensor& v, const Choice& it);

/// Each keeps three dimensions.
constexpr std::array<Step, 27> steps = {
    [](auto& v, auto& it) { return v * it.y; },
    [](auto& v, auto& it) { return v + tanh(it.y); },
    [](auto& v, auto& it) { return v + it.y.mul_(0.5); },
    [](auto& v, auto& it) { return v.add_(it.y); },
    [](auto& v, auto& it) { return v - mean(v, it.dim, true); },
    [](auto& v, auto& it) { return amax(v, it.dim, true); },
    [](auto& v, auto& it) { return softmax(v, it.dim); },
    [](auto& v, auto& it) { return v * var(v, it.dim, 0, true); },
    [](auto& v, auto& it) { return cumsum(v, it.dim); },
    [](auto& v, auto& it) { return v + gather(v, it.dim, argmax(v, it.dim, true)); },
    [](auto& v, auto& it) { return v.transpose(it.dim, it.other); },
    [](auto& v, auto& it) { return v.transpose(it.dim, it.other).contiguous(); },
    [](auto& v, auto& it) { return v + v.transpose(it.dim, it.other); },
    [](auto& v, auto& it) { return v.slice(it.dim, it.k); },
    [](auto& v, auto& it) { return v.slice(it.dim, 0, 10 * it.k); },
    [](auto& v, auto& it) { return v.slice(it.dim, {}, {}, it.k); },
    [](auto& v, auto& it) { return v - flip(v, {it.dim}); },
    [](auto& v, auto& it) { return roll(v, {it.k}, {it.dim}); },
    [](auto& v, auto& it) { return cat({v, -v}, it.dim); },
    [](auto& v, auto& it) { return flatten(stack({v, v * 2}, it.dim + 1), it.dim, it.dim + 1); },
    [](auto& v, auto& it) { return pad(v, {it.k, 1}); },
    [](auto& v, auto& it) {
      return v.repeat({it.dim == 0 ? 2 : 1, it.dim == 1 ? 2 : 1, it.dim == 2 ? 2 : 1});
    },
    [](auto& v, auto& it) { return (flatten(v, 0, 1) * 3).unsqueeze(it.dim); },
    [](auto& v, auto& it) { return v.reshape({-1, 1, it.k}); },
    [](auto& v, auto& it) { return dropout(v, 0.25, true, it.k); },
    [](auto& v, auto& it) { return tril(v, it.k); },
    [](auto& v, auto& it) { return v + v.select(it.dim, 0).unsqueeze(it.dim); }};

/// The two inputs' sizes. Each dimension is fixed, open, or from a range.
struct Shapes {
  explicit Shapes(Random& random) {
    bool has_range = false;
    for (std::int64_t d = 0; d < 3; ++d) {
      fixed.push_back(random.pick(Sizes{1, 3, 4, 24, 70}));
      const bool varies = random.one_in(d + 1) || random.one_in(5);
      const bool is_ranged = varies && !has_range && random.one_in(3);
      has_range |= is_ranged;
      texts.push_back(!varies ? std::to_string(fixed[d])
                              : fmt::format("n{}{}", d, is_ranged ? "=14..18" : ""));
      is_broadcast.push_back(random.one_in(3));
    }
  }

  std::vector<std::string> descriptions() const {
    std::vector<std::string> second = texts;
    for (std::size_t d = 0; d < 3; ++d) second[d] = is_broadcast[d] ? "1" : texts[d];
    return {fmt::format("float32[{}]", fmt::join(texts, ",")),
            fmt::format("float32[{}]", fmt::join(second, ","))};
  }

  testing::AssertionResult try_one(const Kernel& kernel, const PreparedKernel& prepared,
                                   Random& random, const ridgeline_threads* threads) const {
    Sizes first = fixed;
    Sizes second;
    Sizes varying;
    for (std::size_t d = 0; d < 3; ++d) {
      if (texts[d].starts_with('n')) {
        first[d] = texts[d].size() > 2 ? random.between(14, 18)
                                       : random.pick(Sizes{0, 1, 2, 4, 5, 24, 41, 70});
        varying.push_back(first[d]);
      }
      second.push_back(is_broadcast[d] ? 1 : first[d]);
    }
    return matches_jit(kernel, prepared, {randn(first), randn(second)}, varying, {}, threads);
  }

  Sizes fixed;
  std::vector<std::string> texts;
  std::vector<bool> is_broadcast;
};

TEST(PreparedPrograms, AreRefusedOrMatchTheJit) {
  const ThreadCount two(2);
  const ridgeline_threads pool = thread_pool();
  int accepted = 0;
  for (int i = 0; accepted < case_count(60); ++i) {
    ASSERT_LT(i, case_count(600)) << "nearly all programs are refused";
    Random random(i);
    const Shapes shapes(random);
    const Kernel graph = fuse([&](Tensor x, Tensor y) {
      for (std::int64_t count = random.between(1, 4); count > 0; --count) {
        const std::int64_t dim = random.one_in(2) ? 2 : random.between(0, 2);
        x = random.pick(steps)(x, {y, dim, random.between(0, 2), random.between(1, 4)});
      }
      return x * 2;
    });
    const Kernel kernel = planned_for(graph, tiny_caches(random.pick(std::array{16, 32, 64})));
    std::optional<PreparedKernel> prepared;
    try {
      prepared = prepare(kernel, shapes.descriptions());
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::Not(testing::HasSubstr("internal error"))) << "case " << i;
      continue;
    }
    ++accepted;
    for (int call = 0; call < 6; ++call) {
      ASSERT_TRUE(shapes.try_one(kernel, *prepared, random, call % 2 == 0 ? &pool : nullptr))
          << "case " << i << " of " << testing::PrintToString(shapes.descriptions());
    }
  }
}

}  // namespace
}  // namespace ridgeline::test
