// Chains of reductions along rows and the loops between them, which the CPU runs as a band and a
// GPU as one CUDA kernel.

#include <cmath>

#include "support/engine.h"

namespace ridgeline::test {
namespace {

/// Around each length at which the order of a sum, or a GPU's share of a row, changes.
constexpr std::array lengths = {2,   3,   8,   15,  16,  17,  40,   64,   65,   96,   127,  128,
                                129, 136, 160, 255, 256, 520, 1001, 1024, 1032, 2048, 2052, 4100};

/// Some way into its memory, and perhaps with a gap after each row.
Viewed rows_of(std::int64_t rows, std::int64_t length, DType dtype, Random& random) {
  const std::int64_t lead = random.one_in(3) ? random.between(1, 8) : 0;
  const std::int64_t pitch = length + (random.one_in(3) ? random.pick(Sizes{1, 2, 8}) : 0);
  const Tensor memory = empty({lead + rows * pitch}, dtype);
  Generator generator(random.bits());
  memory.copy_(randn({memory.numel()}, DType::float32, {}, generator) * 9);
  return {memory.slice(0, lead).view({rows, pitch}).slice(1, 0, length), memory};
}

/// The graph's arguments: two of rows, one with a value for each column, and one for each row.
struct Operands {
  Tensor x, y, weight, state;
};
using Step = Tensor (*)(const Tensor&, const Operands&, std::int64_t length);

constexpr std::array<Step, 14> steps = {
    [](auto& v, auto&, auto) { return v - mean(v, -1, true); },
    [](auto& v, auto&, auto) { return v - amax(v, -1, true); },
    [](auto& v, auto& it, auto) { return v + amin(v * it.y, -1, true); },
    [](auto& v, auto&, auto) { return v * sum(v > 0, -1, true); },
    [](auto& v, auto& it, auto n) { return layer_norm(v, {n}) * it.weight; },
    [](auto& v, auto& it, auto n) { return rms_norm(v + it.y, {n}, it.weight); },
    [](auto& v, auto&, auto) { return v / var(v, -1, 1, true); },
    [](auto& v, auto&, auto) { return v + gather(v, -1, argmax(v, -1, true)); },
    [](auto& v, auto& it, auto) { return v + gather(it.y, -1, argmin(v, -1, true)); },
    [](auto& v, auto&, auto) { return dropout(v, 0.25, true, 7); },
    [](auto& v, auto& it, auto) { return v * it.state.mul_(0.5).add_(mean(v, -1, true)); },
    [](auto& v, auto& it, auto) { return it.y.add_(v); },
    [](auto& v, auto&, auto) { return v - v.slice(1, {}, {}, -1); },
    // Only a thread that has no row would divide by zero.
    [](auto& v, auto&, auto) {
      return v + floor_divide(argmin(v, -1, true), sum(ones_like(v) > 0, -1, true));
    }};

TEST(RowGraphs, MatchTheReference) {
  int ran = 0;
  for (int i = 0; i < case_count(60); ++i) {
    Random random(i);
    const std::int64_t length = random.pick(lengths);
    const std::int64_t rows = random.between(1, length < 200 ? 40 : 3);
    const DType dtype = random.pick(floating_dtypes);
    std::vector<Step> chosen(random.between(1, 3));
    for (Step& step : chosen) step = random.pick(steps);
    const Kernel kernel = fuse([&](Tensor x, Tensor y, Tensor weight, Tensor state) {
      const Operands operands{x, y, weight, state};
      for (const Step step : chosen) x = step(x, operands, length);
      return x;
    });
    const auto make_inputs = [&](Random& source) {
      Inputs inputs{{rows_of(rows, length, dtype, source), rows_of(rows, length, dtype, source),
                     rows_of(1, length, dtype, source), rows_of(rows, 1, dtype, source)}};
      inputs.tensors[2].view = inputs.tensors[2].view.select(0, 0);
      return inputs;
    };
    ASSERT_TRUE(
        matches_reference(on_random_hardware(kernel, random), random.bits(), make_inputs, &ran))
        << "case " << i;
  }
  EXPECT_EQ(ran, case_count(60));
}

/// Each row holds every value with both signs, so its sum is nothing but rounding errors.
Viewed cancelling_rows(std::int64_t length, DType dtype, Random& random) {
  const Tensor rows = zeros({3, length}, DType::float64);
  for (std::int64_t row = 0; row < 3; ++row) {
    double* const values = static_cast<double*>(rows.select(0, row).data());
    const Sizes order = random.permutation(length);
    for (std::int64_t j = 0; j + 1 < length; j += 2) {
      values[order[j]] =
          std::ldexp(random.between(1, 255), static_cast<int>(random.between(-60, 60)));
      values[order[j + 1]] = -values[order[j]];
    }
  }
  const Tensor converted = rows.to(dtype);
  return {converted, converted.view({-1})};
}

TEST(RowGraphs, SumInTheOrderOfTheReference) {
  const Kernel kernel = fuse([](const Tensor& x) { return sum(x, -1); });
  Random random(1);
  for (const std::int64_t length : lengths) {
    const DType dtype = random.pick(std::array{DType::bfloat16, DType::float32, DType::float64});
    const auto make_inputs = [&](Random& source) {
      return Inputs{{cancelling_rows(length, dtype, source)}};
    };
    ASSERT_TRUE(matches_reference(on_random_hardware(kernel, random), length, make_inputs))
        << length;
  }
  EXPECT_NE(values(kernel(cancelling_rows(1024, DType::float32, random).view)),
            std::vector<double>(3, 0));
}

TEST(RowGraphs, SumColumnsInTheOrderOfTheReference) {
  const Kernel kernel = fuse([](const Tensor& x) { return sum(x, 0); });
  Random random(4);
  for (const std::int64_t length : {63, 64, 67, 130, 1001}) {
    for (const DType dtype : {DType::bfloat16, DType::float32}) {
      const auto make_inputs = [&](Random& source) {
        const Tensor columns =
            cancelling_rows(length, dtype, source).view.repeat({8, 1}).t().contiguous();
        return Inputs{{{columns, columns.view({-1})}}};
      };
      ASSERT_TRUE(matches_reference(on_random_hardware(kernel, random), length, make_inputs))
          << length;
    }
  }
}

TEST(RowGraphs, ChooseBetweenZerosAsTheReferenceDoes) {
  const Kernel kernel =
      fuse([](const Tensor& x) { return std::vector{amax(x * 0, -1), amin(x * 0, -1)}; });
  Random random(2);
  for (const std::int64_t length : {5, 40, 160, 1001, 2052}) {
    const auto make_inputs = [&](Random& source) {
      return Inputs{{rows_of(9, length, DType::float32, source)}};
    };
    ASSERT_TRUE(matches_reference(on_random_hardware(kernel, random), length, make_inputs))
        << length;
  }
}

}  // namespace
}  // namespace ridgeline::test
