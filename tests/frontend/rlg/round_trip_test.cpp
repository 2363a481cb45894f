// A loaded kernel is the one that was saved.

#include <bit>

#include "frontend/builder.h"
#include "frontend/torchscript/samples.h"
#include "support/engine.h"
#include "support/graph_files.h"

namespace ridgeline::test {
namespace {

namespace kinds = ir::kinds;

const ir::Graph& graph_of(const Kernel& kernel) { return KernelImpl::of(kernel).graph; }

const std::vector<ir::Value> one_of_each_kind{{},
                                              ir::Number{true},
                                              ir::Number{2},
                                              ir::Number{0.5},
                                              ir::make_list(Ints{1}),
                                              DType::int8,
                                              MemoryFormat::channels_last,
                                              Device{},
                                              std::string("text")};

/// A call with `count` arguments, all computed but for the `constant` at `position`.
Kernel call_of(ir::Overload overload, std::size_t count, std::size_t position = -1,
               const ir::Value& constant = {}) {
  frontend::GraphBuilder builder;
  frontend::ValueIds arguments;
  for (std::size_t i = 0; i < count + (overload.form == ir::Form::out ? 1 : 0); ++i)
    arguments.push_back(i == position ? builder.add_constant(constant) : builder.add_input({"x"}));
  return KernelImpl::make(
      builder.finish(builder.add_call(overload, arguments, {.keeps_numbers = true})));
}

void expect_same_call(const Kernel& kernel) {
  const Kernel loaded = reloaded(kernel);
  const auto before = std::get<ir::OperatorCall>(graph_of(kernel).nodes[0].operation);
  const auto after = std::get<ir::OperatorCall>(graph_of(loaded).nodes[0].operation);
  EXPECT_EQ(after.overload.op->signature, before.overload.op->signature) << saved_text(kernel);
  EXPECT_EQ(after.overload.form, before.overload.form) << saved_text(kernel);
  EXPECT_TRUE(after.keeps_numbers || !ops::operator_of(after.overload).on_numbers)
      << saved_text(kernel);
}

TEST(GraphFile, NamesEveryOverloadInEveryForm) {
  for (const ops::Operator& op : ops::operators()) {
    std::vector forms{ir::Form::plain};
    if (op.has(ir::trait::has_in_place)) forms.push_back(ir::Form::in_place);
    if (op.has(ir::trait::has_out)) forms.push_back(ir::Form::out);
    const std::size_t count = op.parameters.size() + (op.variadic ? 2 : 0);
    for (const ir::Form form : forms) {
      expect_same_call(call_of({&op, form}, count));
      for (std::size_t i = form == ir::Form::in_place ? 1 : 0; i < op.parameters.size(); ++i) {
        for (const ir::Value& value : one_of_each_kind) {
          // Two overloads may both take None here, and then no call can mean the second.
          if (value.is_none() && op.spread_list == i) continue;
          if ((value.kind() & op.parameters[i].accepts) != 0)
            expect_same_call(call_of({&op, form}, count, i, value));
        }
      }
    }
  }
}

ir::Value reloaded_constant(const ir::Value& constant) {
  frontend::GraphBuilder builder;
  const Kernel kernel = KernelImpl::make(builder.finish({builder.add_constant(constant)}));
  return graph_of(reloaded(kernel)).constants.at(0).value;
}

TEST(GraphFile, KeepsEveryBitOfANumber) {
  std::vector<Scalar> numbers{true,
                              false,
                              0,
                              0.0,
                              -0.0,
                              1e16,
                              1e22,
                              0.1F,
                              5e-324,
                              inf,
                              -inf,
                              not_a_number,
                              -not_a_number,
                              std::numeric_limits<double>::max(),
                              std::numeric_limits<double>::signaling_NaN(),
                              INT64_MIN,
                              INT64_MAX,
                              Scalar::from_unsigned(UINT64_MAX)};
  Random random(0);
  for (int i = 0; i < 1000; ++i) {
    const std::uint64_t bits = random.bits();
    numbers.insert(numbers.end(), {Scalar::from_unsigned(bits), std::bit_cast<double>(bits),
                                   std::bit_cast<double>(bits | 0x7FF0ULL << 48),
                                   std::bit_cast<double>(bits >> 12)});
  }
  for (const Scalar number : numbers) {
    const Scalar loaded = reloaded_constant(ir::Number{number}).number().value;
    EXPECT_TRUE(loaded.identical(number) && loaded.exceeds_int64() == number.exceeds_int64())
        << to_string(number);
  }
}

TEST(GraphFile, KeepsOtherConstants) {
  std::string bytes = "\\x41 # \"é\"";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(std::get<std::string>(reloaded_constant(bytes)), bytes);
  for (const DType dtype : all_dtypes) EXPECT_EQ(std::get<DType>(reloaded_constant(dtype)), dtype);
  for (const Device device : {Device{}, Device{DeviceType::cuda, 3}})
    EXPECT_EQ(std::get<Device>(reloaded_constant(device)), device);
  const ir::Value list =
      reloaded_constant(ir::make_list({ir::make_list(one_of_each_kind), ir::make_list(Ints{})}));
  EXPECT_TRUE(list.items().at(1).items().empty());
  for (std::size_t i = 0; i < one_of_each_kind.size(); ++i)
    EXPECT_EQ(list.items().at(0).items().at(i).kind(), one_of_each_kind[i].kind());
}

TEST(GraphFile, KeepsWhatInputsAreDeclaredToBe) {
  frontend::GraphBuilder builder;
  for (ir::Kinds set = 1; set <= kinds::any; ++set) builder.add_input({"x", 0, {set}});
  builder.add_input(
      {"a b: \n", 0, {kinds::tensor | kinds::none, DType::bool_, Dims{0, -1, -7}, Dims{3, -1, 1}}});
  builder.add_input({"", 0, {kinds::tensor, {}, Dims{}}});
  builder.add_input({"%SS_7", 0, {kinds::integer}, -7, ir::Number{4}, ir::Number{5}});
  const Kernel kernel = KernelImpl::make(builder.finish({}));
  const Kernel loaded = reloaded(kernel);
  ASSERT_EQ(graph_of(loaded).inputs.size(), graph_of(kernel).inputs.size());
  const auto facts = [](const ir::Input& it) {
    return std::tie(it.name, it.type.kinds, it.type.dtype, it.type.sizes, it.type.strides,
                    it.symbol);
  };
  for (std::size_t i = 0; i < graph_of(kernel).inputs.size(); ++i)
    EXPECT_TRUE(facts(graph_of(loaded).inputs[i]) == facts(graph_of(kernel).inputs[i])) << i;
  EXPECT_EQ(graph_of(loaded).inputs.back().default_value->number().value.to_int(), 4);
  EXPECT_EQ(graph_of(loaded).inputs.back().example->number().value.to_int(), 5);
}

TEST(GraphFile, KeepsTheBitsAndStridesOfWeights) {
  Random random(1);
  for (int i = 0; i < case_count(300); ++i) {
    const DType dtype = all_dtypes[i % all_dtypes.size()];
    Tensor weight = random_view(random_sizes(random, 4, 3000), dtype, random, true).view;
    const Kernel kernel = reloaded(fuse([&] { return weight; }));
    const Tensor& loaded = graph_of(kernel).captured.at(0).value;
    ASSERT_EQ(loaded.dtype(), dtype);
    ASSERT_EQ(loaded.strides(), weight.strides());
    const DType bits =
        std::array{DType::uint8, DType::int16, DType::int32,
                   DType::int64}[std::countr_zero(static_cast<unsigned>(itemsize(dtype)))];
    ASSERT_TRUE(same_elements(loaded.view(bits), weight.view(bits))) << describe(weight);
  }
}

TEST(GraphFile, KeepsOverlappingAndEmptyWeightsAndStoresARepeatOnce) {
  const Tensor row = randn({50});
  const Tensor windows = from_blob(row.data(), {41, 10}, DType::float32, {.strides = Ints{1, 1}});
  const Tensor repeated = row.expand({1 << 12, 50});
  const Tensor none = zeros({3, 0});
  const Kernel kernel = fuse(
      [&](const Tensor& x) { return std::array{sum(windows * x), sum(repeated * x), none * x}; });
  EXPECT_LT(saved_text(kernel).size(), 4000);
  const std::vector<Tensor> results = reloaded(kernel).run({3});
  for (std::size_t i = 0; i < results.size(); ++i)
    EXPECT_TRUE(same_tensor(results[i], kernel.run({3}).at(i)));
}

TEST(GraphFile, KeepsTorchScriptsGraphs) {
  const auto expect_same = [](std::string_view text, const std::vector<Argument>& others) {
    const Kernel kernel = compile(text);
    const auto run = [&](const Kernel& it) {
      const Tensor x = arange(24).to(DType::float32).view({2, 3, 4});
      std::vector<Argument> arguments{x};
      arguments.insert(arguments.end(), others.begin(), others.end());
      return it.run(arguments).at(0);
    };
    EXPECT_TRUE(same_tensor(run(reloaded(kernel)), run(kernel))) << text;
  };
  const Tensor y = randn({4});
  expect_same(traced_sample, {});
  expect_same(scripted_sample, {y});
  expect_same(frozen_sample, {});
  expect_same(branching_sample, {0.3, true});
  expect_same(branching_sample, {0.3, false});
  EXPECT_ERROR(reloaded(compile(branching_sample))(y, 2.5, true), Error,
               "f.rlg:8: prim::RaiseException: p is ");
}

TEST(GraphFile, KeepsNumbersPlain) {
  const Kernel kernel = fuse([](auto x, auto a, auto b) { return x * (a / b); });
  const Tensor x = ones({2}, DType::float64);
  EXPECT_HOLDS(reloaded(kernel)(x, 1, 3), float64, 1.0 / 3, 1.0 / 3);
}

}  // namespace
}  // namespace ridgeline::test
