// Single operators against the reference interpreter, over dtypes, layouts and thread counts.

#include <map>

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

constexpr std::int64_t max_elements = 12'000;

/// A shape that broadcasts to `sizes`.
Sizes narrowed(Sizes sizes, Random& random) {
  if (!random.one_in(3)) return sizes;
  for (std::int64_t& size : sizes) size = random.one_in(3) ? 1 : size;
  return {sizes.begin() + random.between(0, std::ssize(sizes)) / 2, sizes.end()};
}

Scalar random_number(Random& random) {
  return random.pick(std::vector<Scalar>{true, 0, 1, -3, 300, 0.1, -2.5, 1e5});
}

class AtThreadCount : public testing::TestWithParam<int> {
 protected:
  /// Tries `count` cases, of which at least half must be valid calls, and some for each name.
  void check(int count, const std::vector<std::string>& names,
             const std::function<Inputs(Random&, const std::string&)>& make_inputs) const {
    std::map<std::string, int> ran;
    for (int i = 0; i < case_count(count); ++i) {
      Random random(GetParam() * 1'000'000 + i);
      const std::string name = random.pick(names);
      const Tensor any;
      const std::array<Argument, 2> to_dtype{any, DType::float32};  // `to` has overloads.
      const Kernel kernel = on_random_hardware(
          operator_kernel(name, std::span(to_dtype).first(name == "to" ? 2 : 0)), random);
      const auto make = [&](Random& source) { return make_inputs(source, name); };
      ASSERT_TRUE(matches_reference(kernel, random.bits(), make, &ran[name])) << name;
    }
    int total = 0;
    for (const auto& [name, valid] : ran) {
      EXPECT_GT(valid, 0) << "every call of " << name << " was refused";
      total += valid;
    }
    EXPECT_GT(total, case_count(count) / 2);
  }

  ThreadCount threads_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Threads, AtThreadCount, testing::Values(1, 2, 5),
                         testing::PrintToStringParamName());

TEST_P(AtThreadCount, ArithmeticMatchesTheReference) {
  check(300, {"add", "sub", "mul", "div", "add_", "sub_", "mul_", "div_"},
        [](Random& random, const std::string& name) {
          const bool in_place = name.ends_with('_');
          const Sizes sizes = random_sizes(random, 5, max_elements);
          const DType dtype = random.pick(all_dtypes);
          Inputs inputs{
              {random_view(in_place ? sizes : narrowed(sizes, random), dtype, random, !in_place)}};
          if (random.one_in(6)) {
            inputs.others.emplace_back(random_number(random));
          } else {
            const DType other = random.one_in(2) ? dtype : random.pick(all_dtypes);
            inputs.tensors.push_back(random_view(narrowed(sizes, random), other, random, true));
          }
          if ((name.starts_with("add") || name.starts_with("sub")) && random.one_in(4)) {
            inputs.others.emplace_back(3);
          }
          return inputs;
        });
}

TEST_P(AtThreadCount, CopiesMatchTheReference) {
  check(400, {"copy_"}, [](Random& random, const std::string&) {
    const Sizes sizes = random_sizes(random, random.one_in(8) ? 16 : 4, max_elements);
    const DType dtype = random.pick(all_dtypes);
    const DType other = random.one_in(2) ? dtype : random.pick(all_dtypes);
    return Inputs{{random_view(sizes, dtype, random, false),
                   random_view(narrowed(sizes, random), other, random, true)}};
  });
}

TEST_P(AtThreadCount, UnaryOperatorsMatchTheReference) {
  check(
      150, {"neg", "neg_", "clone", "contiguous", "to", "fill_"},
      [](Random& random, const std::string& name) {
        const Sizes sizes = random_sizes(random, 5, max_elements);
        Inputs inputs{{random_view(sizes, random.pick(all_dtypes), random, !name.ends_with('_'))}};
        if (name == "to") inputs.others.emplace_back(random.pick(all_dtypes));
        if (name == "fill_") inputs.others.emplace_back(random_number(random));
        return inputs;
      });
}

TEST_P(AtThreadCount, RepeatMatchesTheReference) {
  Sizes repeats;
  check(150, {"repeat"}, [&](Random& random, const std::string&) {
    const Sizes sizes = random_sizes(random, 3, 400);
    repeats.resize(sizes.size() + random.between(0, 1));
    for (std::int64_t& count : repeats) count = random.between(1, random.one_in(6) ? 20 : 3);
    return Inputs{{random_view(sizes, random.pick(all_dtypes), random, true)}, {Ints(repeats)}};
  });
}

TEST_P(AtThreadCount, DropoutMatchesTheReference) {
  check(120, {"dropout", "dropout_"}, [](Random& random, const std::string& name) {
    const DType dtype = random.pick(floating_dtypes);
    return Inputs{
        {random_view(random_sizes(random, 4, max_elements), dtype, random, name == "dropout")},
        {random.pick(std::array{0.5, 0.1, 0.93, 1.0, 1e-7, 1 - 1e-7})}};
  });
}

TEST_P(AtThreadCount, OverlappingViewsAreReadBeforeTheyAreWritten) {
  check(150, {"add_", "copy_"}, [](Random& random, const std::string&) {
    const std::int64_t side = random.between(2, 40);
    const Tensor memory = guarded_vector(9 * side * side, DType::int32, random);
    const auto window = [&] {
      Tensor view = memory.view({3 * side, 3 * side});
      for (const std::int64_t d : {0, 1}) {
        view = view.slice(d, {}, {}, random.pick(Sizes{1, 1, -1})).slice(d, random.between(0, 2));
        view = view.slice(d, {}, {}, random.between(1, 2)).slice(d, 0, side);
      }
      return Viewed{random.one_in(4) ? view.t() : view, memory};
    };
    return Inputs{{window(), window()}};
  });
}

Inputs dense_inputs(Random& random, std::int64_t length, const std::vector<DType>& dtypes) {
  Inputs inputs;
  for (const DType dtype : dtypes) {
    const Tensor memory = guarded_vector(length, dtype, random);
    inputs.tensors.push_back({memory, memory});
  }
  return inputs;
}

TEST(EveryLength, MatchesTheReferenceUpToSeveralVectors) {
  for (const DType dtype : all_dtypes) {
    for (const char* name : {"mul", "add_", "dropout"}) {
      const bool is_dropout = name == std::string_view("dropout");
      if (is_dropout && !is_floating_point(dtype)) continue;
      const Kernel kernel = operator_kernel(name);
      for (std::int64_t length = 0; length <= 300; ++length) {
        ASSERT_TRUE(matches_reference(kernel, length, [&](Random& random) {
          return dense_inputs(random, length, std::vector(is_dropout ? 1 : 2, dtype));
        })) << name;
      }
    }
  }
}

TEST(EveryLength, StreamsRightFromEveryAlignment) {
  for (const DType dtype : {DType::int8, DType::bfloat16, DType::float32, DType::float64}) {
    const Kernel kernel = planned_for(operator_kernel("copy_"), {32, 32 << 10, 512 << 10, 0});
    const std::int64_t shortest = 2048 / itemsize(dtype);
    for (std::int64_t length = shortest; length <= shortest + 140; ++length) {
      const auto make = [&](Random& random) {
        return dense_inputs(random, length, {dtype, DType::int16});
      };
      Random random(0);
      ASSERT_TRUE(cpu_plans(kernel, make(random).arguments()).loops.at(0).streams());
      ASSERT_TRUE(matches_reference(kernel, length, make));
    }
  }
}

/// A view with these strides, in memory that ends with it.
Viewed strided(const Sizes& sizes, const Sizes& strides, DType dtype, Random& random,
               int slack = 0) {
  const core::Extent reach = core::extent(sizes, strides);
  const Tensor memory = guarded_vector(reach.end - reach.begin, dtype, random, slack);
  void* const first = static_cast<char*>(memory.data()) - reach.begin * itemsize(dtype);
  return {from_blob(first, sizes, dtype, {.strides = strides}), memory};
}

constexpr std::array one_of_each_size = {DType::int8, DType::float16, DType::int32, DType::float64};

TEST(EveryStep, IsReadAndWrittenWithoutTouchingTheGaps) {
  for (const DType dtype : one_of_each_size) {
    const Kernel kernel = planned_for(operator_kernel("add_"), usual_caches(64));
    for (std::int64_t step = -5; step <= 9; ++step) {
      for (const std::int64_t length : {64, 203}) {
        ASSERT_TRUE(matches_reference(kernel, length, [&](Random& random) {
          return Inputs{{strided({length}, {std::max<std::int64_t>(step, 1)}, dtype, random),
                         strided({length}, {step}, dtype, random)}};
        })) << step;
      }
    }
  }
}

TEST(EveryShortRow, IsPackedFromEveryDistance) {
  int packed = 0;
  for (const DType dtype : one_of_each_size) {
    for (const Sizes& row : std::vector<Sizes>{{2, 0, 1},
                                               {2, 3, 1},
                                               {2, 8, 4},
                                               {3, 0, -2},
                                               {3, 3, -1},
                                               {3, -4, 1},
                                               {5, 16, 3},
                                               {7, 0, 1},
                                               {7, -9, -1}}) {
      const std::int64_t columns = row[0];
      const std::int64_t step = row[1];
      const Kernel kernel = planned_for(operator_kernel(step % 2 == 0 ? "add_" : "copy_"),
                                        usual_caches(columns == 3 ? 32 : 64));
      const auto make = [&](Random& random) {
        const Sizes sizes{331, columns};
        return Inputs{{strided(sizes, {sizes[1], 1}, dtype, random),
                       strided(sizes, {step, row[2]}, dtype, random)}};
      };
      ASSERT_TRUE(matches_reference(kernel, columns, make));
      Random random(0);
      const cpu::LoopPlan loops = cpu_plans(kernel, make(random).arguments()).loops.at(0);
      packed += std::holds_alternative<cpu::nest::Pack>(loops.nests[0].code.kind);
    }
  }
  EXPECT_GE(packed, 30);
}

TEST(EveryTranspose, StreamsToItsOutputFromEveryAlignment) {
  for (const DType dtype : one_of_each_size) {
    const Kernel kernel = planned_for(operator_kernel("copy_"), {64, 16 << 10, 32 << 10, 0});
    for (const int slack : {0, 1, 8, 16, 56}) {
      const auto make = [&](Random& random) {
        return Inputs{{strided({70, 320}, {320, 1}, dtype, random, slack),
                       strided({70, 320}, {1, 70}, dtype, random)}};
      };
      Random random(0);
      const cpu::LoopPlan loops = cpu_plans(kernel, make(random).arguments()).loops.at(0);
      ASSERT_TRUE(loops.shortcut && loops.shortcut->streams());
      ASSERT_TRUE(loops.nests.back().code.streaming);
      ASSERT_TRUE(matches_reference(kernel, slack, make));
    }
  }
}

TEST(EveryConversion, MatchesTheReference) {
  const Kernel kernel = operator_kernel("copy_");
  for (const DType to : all_dtypes) {
    for (const DType from : all_dtypes) {
      for (const std::int64_t length : {1, 4001}) {
        ASSERT_TRUE(matches_reference(kernel, length, [&](Random& random) {
          return dense_inputs(random, length, {to, from});
        }));
      }
    }
  }
}

TEST(EveryConversion, OfEveryHalfAndItsNeighboursMatchesTheReference) {
  const Kernel to = operator_kernel("to", std::array<Argument, 2>{Tensor(), DType::float32});
  const auto check = [&](const Tensor& input, DType dtype) {
    const std::array<Argument, 2> arguments{input, dtype};
    EXPECT_TRUE(same_tensor(to(input, dtype), runtime::run_reference(to, arguments).at(0)));
  };
  const Tensor patterns = arange(-32768, 32768, 1, DType::int16);
  for (const DType half : {DType::float16, DType::bfloat16}) {
    const Tensor halves = from_blob(patterns.data(), {65536}, half);
    check(halves, DType::float32);
    // Each value, the tie above it, and the floats on either side of that tie.
    const Tensor floats = halves.to(DType::float32);
    const Tensor bits = from_blob(floats.data(), {65536, 1}, DType::int32);
    const int tie = half == DType::float16 ? 1 << 12 : 1 << 15;
    const Tensor nearby = bits + tensor({0, tie - 1, tie, tie + 1}, DType::int32);
    check(from_blob(nearby.data(), nearby.sizes(), DType::float32), half);
  }
}

}  // namespace
}  // namespace ridgeline::test
