#include "ridgeline/lab/fuzzer.h"

#include <gmock/gmock.h>

#include <bit>
#include <map>

#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The elements in logical order.
void append_elements(const Tensor& tensor, std::vector<double>& values) {
  if (tensor.dim() == 0) return values.push_back(tensor.item().to_double());
  for (std::int64_t i = 0; i < tensor.size(0); ++i) append_elements(tensor.select(0, i), values);
}

std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> values;
  append_elements(tensor, values);
  return values;
}

Fuzzer layouts_fuzzer() {
  std::vector<FuzzedParameter> parameters;
  for (const char* name : {"k0", "k1", "k2"}) parameters.push_back({name, LogUniform{16, 16384}});
  parameters.push_back({"d", Weighted{{2, 0.6}, {3, 0.4}}});
  std::vector<FuzzedTensor> tensors;
  for (const char* name : {"x", "y"}) {
    tensors.push_back({.name = name,
                       .size = {"k0", "k1", "k2"},
                       .probability_contiguous = 0.75,
                       .min_elements = 65536,
                       .max_elements = 131072,
                       .dim_parameter = "d"});
  }
  return {parameters, tensors};
}

/// Uses every kind of parameter and of limit.
Fuzzer thorough_fuzzer(DType dtype, std::uint32_t seed) {
  return {{{"rank", Weighted{{0, 0.05}, {1, 0.15}, {2, 0.3}, {3, 0.3}, {4, 0.2}}, true},
           {"a", LogUniform{1, 40}},
           {"b", Uniform{0, 9}},
           {"c", Weighted{{ParameterAlias{"e"}, 0.5}, {1, 0.5}}},
           {"e", Weighted{{ParameterAlias{"a"}, 0.25}, {3, 0.75}}},
           {"step", Uniform{1, 3}},
           {"fixed", Uniform{7, 7}},
           {"wide", Uniform{-5, std::int64_t{1} << 40}},
           {"real", Uniform{-1, 2.5}},
           {"scale", LogUniform{1.5, 6.5}}},
          {{.name = "x",
            .size = {"a", "b", "c"},
            .steps = {1, "step"},
            .max_elements = 600,
            .dim_parameter = "rank",
            .dtype = dtype},
           {.name = "y",
            .size = {"c", 2, "a"},
            .steps = {"step", 1, 2},
            .probability_contiguous = 0.2,
            .min_elements = 4,
            .max_allocation_bytes = 4000,
            .dtype = dtype}},
          {[](const ParameterValues& values) { return values.integer("wide") % 3 != 0; }},
          seed};
}

/// FNV-1a over the doubles of every parameter, layout and element of 20 cases for each of 20 seeds.
std::uint64_t digest(DType dtype) {
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](const auto& numbers) {
    for (const auto number : numbers) {
      hash = (hash ^ std::bit_cast<std::uint64_t>(static_cast<double>(number))) * 0x100000001b3;
      hash ^= hash >> 32;
    }
  };
  for (std::uint32_t i = 0; i < 20; ++i) {
    Fuzzer fuzzer = thorough_fuzzer(dtype, i * 226050910U);
    for (const FuzzedCase& one : fuzzer.take(20)) {
      for (const auto& [name, value] : one.parameters.items) {
        const auto* real = std::get_if<double>(&value);
        add(std::array{real != nullptr ? *real
                                       : static_cast<double>(one.parameters.integer(name))});
      }
      for (const FuzzedLayout& layout : one.layouts()) {
        const Tensor tensor = one.tensor(layout.name);
        EXPECT_EQ(tensor.dtype(), dtype);
        EXPECT_EQ(tensor.strides().to_vector(), layout.strides());
        add(tensor.sizes());
        add(tensor.strides());
        add(layout.order);
        add(layout.steps);
        add(std::array<std::int64_t, 2>{layout.numel(), layout.is_contiguous() ? 1 : 0});
        add(elements(tensor));
      }
    }
    add(std::array{fuzzer.rejection_rate()});
  }
  return hash;
}

TEST(Fuzzer, GivesPyTorchsValuesAtSeedZero) {
  Fuzzer fuzzer({{"n", LogUniform{1, 16}}}, {{.name = "x", .size = {"n"}}});
  const auto near = [](const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(5e-5), values);
  };
  EXPECT_THAT(elements(fuzzer.at(0).tensor("x")),
              near({0.7821, 0.0536, 0.9888, 0.1949, 0.5242, 0.1987, 0.5094}));
  EXPECT_THAT(elements(fuzzer.at(1).tensor("x")), near({0.7166, 0.5961, 0.8303, 0.005}));
}

TEST(Fuzzer, GivesPyTorchsLayoutsAtSeedZero) {
  Fuzzer fuzzer = layouts_fuzzer();
  const std::vector<FuzzedCase> cases = fuzzer.take(250);
  const std::vector<std::vector<std::int64_t>> shapes = {
      {1670, 68}, {48, 1479}, {126, 831}, {71, 1585}, {151, 586}};
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    EXPECT_EQ(cases[i].layout("x").sizes, shapes[i]);
    EXPECT_EQ(cases[i].layout("x").is_contiguous(), i != 3);
    EXPECT_EQ(cases[i].layout("y").is_contiguous(), i != 4);
  }
  std::int64_t attempts = 0;
  for (const FuzzedCase& one : cases) attempts += one.attempts;
  EXPECT_EQ(attempts, 4053);
  EXPECT_DOUBLE_EQ(fuzzer.rejection_rate(), 1 - 250.0 / 4053);
}

// The digests are of torch.utils.benchmark.Fuzzer's cases, in PyTorch 2.14.1. They must not change.
TEST(Fuzzer, EqualsPyTorchForEveryDTypeThatItDraws) {
  const std::map<DType, std::uint64_t> expected = {
      {DType::bool_, 0x4455224c8cb6605f},   {DType::uint8, 0xb5113a15faae4b40},
      {DType::int8, 0xb5113a15faae4b40},    {DType::int16, 0xcb75dc97635640a2},
      {DType::int32, 0x13af6a726b5135a3},   {DType::int64, 0x4ab8132413fff6c5},
      {DType::float16, 0x6068e9435edacb3d}, {DType::bfloat16, 0xae52dfac64181544},
      {DType::float32, 0x13335bb630ac2ad4}, {DType::float64, 0x207c345acb14bdde},
  };
  for (const auto& [dtype, known] : expected) EXPECT_EQ(digest(dtype), known) << name(dtype);
}

TEST(Fuzzer, ReplaysAnyCaseInAnyOrder) {
  Fuzzer fuzzer = layouts_fuzzer();
  // PyTorch's last elements, tens of millions of draws into the stream.
  for (const auto& [index, last] : {std::pair{249, 0.20661580562591553},
                                    {3, 0.4317655563354492},
                                    {120, 0.6741159558296204},
                                    {249, 0.20661580562591553}}) {
    const Tensor y = fuzzer.at(index).tensor("y");
    EXPECT_EQ(y.at(std::vector<std::int64_t>(y.dim(), -1)).to_double(), last) << index;
  }
}

TEST(Fuzzer, CasesOutliveItAndMakeFreshTensors) {
  const FuzzedCase one = thorough_fuzzer(DType::float32, 1).at(3);
  const Tensor first = one.tensor("y");
  const std::vector<double> values = elements(first);
  *first.data<float>() = -1;
  EXPECT_EQ(elements(one.tensor("y")), values);
}

TEST(Fuzzer, RejectsShapesWhoseSizeOverflows) {
  Fuzzer fuzzer({{"n", Weighted{{std::int64_t{1} << 32, 0.9}, {2, 0.1}}}},
                {{.name = "x", .size = {"n", "n"}, .max_elements = 100}});
  for (const FuzzedCase& one : fuzzer.take(20))
    EXPECT_THAT(one.layout("x").sizes, ElementsAre(2, 2));
}

TEST(Fuzzer, ArrangesTheCallersValues) {
  const FuzzedLayout layout{"x", DType::int32, {2, 2}, {1, 2}, {1, 0}};
  const Tensor tensor = layout.arrange(arange(8).view({2, 4}));
  EXPECT_THAT(elements(tensor), ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(tensor.strides().to_vector(), ElementsAre(1, 4));
  EXPECT_THROW(layout.arrange(zeros({2, 2})), ValueError);
}

TEST(Fuzzer, NamesWhatCannotWork) {
  const auto refuses = [](const std::vector<FuzzedParameter>& parameters,
                          const FuzzedTensor& tensor, const char* cause) {
    EXPECT_THAT([&] { Fuzzer(parameters, {tensor}).at(0); },
                ThrowsMessage<Error>(HasSubstr(cause)));
  };
  const FuzzedTensor vector{.name = "x", .size = {"n"}};
  refuses({{"n", Uniform{5, 1}}}, vector, "Fuzzer: parameter \"n\": 5 to 1 is not a range");
  refuses({{"n", LogUniform{0, 8}}}, vector, "must be above 0");
  refuses({{"n", Weighted{{1, 0.5}}}}, vector, "add up to 0.5");
  refuses({{"n", Weighted{{1, 1.5}, {2, -0.5}}}}, vector, "-0.5 is negative");
  refuses({{"n", Weighted{{ParameterAlias{"m"}, 1}}}}, vector, "no parameter is named \"m\"");
  refuses({{"n", Weighted{{ParameterAlias{"n"}, 1}}}}, vector, "form a cycle");
  refuses({{"m", Uniform{1, 2}}}, vector, "tensor \"x\": no parameter is named \"n\"");
  refuses({{"x", Uniform{1, 2}}}, vector, "\"x\" is used twice");
  refuses({{"n", Uniform{1, 2.0}}}, vector, "not an integer");
  refuses({{"n", Uniform{-2, -2}}}, vector, "size -2 is below 0");
  refuses({}, {.name = "x", .size = {2}, .steps = {0}}, "step 0 is below 1");
  refuses(
      {}, {.name = "x", .size = {2}, .min_elements = 3},
      "1000 sets of parameters in a row were rejected, the last by min_elements of tensor \"x\"");
}

}  // namespace
}  // namespace ridgeline::lab
