// Tensors on a GPU: making, moving, mixing and reading them.

#include "backend/cuda/gpu.h"

namespace ridgeline::test {
namespace {

using testing::HasSubstr;

TEST(Devices, FactoriesGiveTheCpusValues) {
  for (const DType dtype : all_dtypes) {
    EXPECT_TRUE(same_on_gpu(zeros({3, 5}, dtype, gpu), zeros({3, 5}, dtype)));
    EXPECT_TRUE(same_on_gpu(ones({1001}, dtype, gpu), ones({1001}, dtype)));
    EXPECT_TRUE(same_on_gpu(ones({0}, dtype, gpu), ones({0}, dtype)));
  }
  EXPECT_TRUE(same_on_gpu(arange(2, 9, 3, {}, gpu), arange(2, 9, 3)));
  EXPECT_TRUE(same_on_gpu(tensor({1.5, 2}, {}, gpu), tensor({1.5, 2})));
  Generator first(7);
  Generator second(7);
  EXPECT_TRUE(
      same_on_gpu(randn({9}, DType::float32, gpu, first), randn({9}, DType::float32, {}, second)));
}

TEST(Devices, AnyLayoutGoesThereAndBack) {
  for (int i = 0; i < 60; ++i) {
    Random random(i);
    const Tensor x =
        random_view(random_sizes(random, 3, 500), random.pick(all_dtypes), random, true).view;
    const Tensor there = x.to(gpu);
    EXPECT_EQ(there.strides(), x.clone().strides());
    ASSERT_TRUE(same_on_gpu(there, x)) << describe(x);
    EXPECT_EQ(there.to(gpu).data(), there.data());
  }
}

TEST(Devices, CopyCrossesThemAndLeavesTheGapsAlone) {
  const Tensor host = zeros({2, 3}, DType::int8);
  const Tensor device = zeros({2, 3}, DType::float32, gpu);
  device.select(1, 1).copy_(tensor({7, 8}));
  host.slice(1, {}, {}, 2).copy_(device.slice(1, 1, 2));
  EXPECT_HOLDS(device.to(Device{}), float32, 0, 7, 0, 0, 8, 0);
  EXPECT_HOLDS(host, int8, 7, 0, 7, 8, 0, 8);
}

TEST(Devices, ViewsAtAChangingOffsetCrossThemToo) {
  const Kernel kernel = fuse([](auto host, auto device, auto i) {
    const NamedOperator select("select");
    const Tensor row = select(host, 0, i);
    return select(device, 0, i).add_(row.to(gpu) * select(row, 0, i));
  });
  const Tensor host = arange(9, DType::float32).view({3, 3});
  const Tensor device = ones({3, 3}, DType::float32, gpu);
  for (const int i : {1, 0, 2}) kernel(host, device, i);
  EXPECT_HOLDS(device.to(Device{}), float32, 1, 1, 1, 13, 17, 21, 49, 57, 65);
}

TEST(Devices, OnlyZeroDimTensorsOfTheCpuMixWithAGpus) {
  const Tensor x = arange(3, DType::float32, gpu);
  const Tensor scale = full({}, 2.0);
  EXPECT_TRUE(same_on_gpu(scale * x, tensor({0., 2., 4.})));
  scale.fill_(3);
  EXPECT_TRUE(same_on_gpu(scale * x, tensor({0., 3., 6.})));
  EXPECT_ERROR(x + ones({3}), RuntimeError, "add: the tensors must be on one device");
  EXPECT_ERROR(cat({ones({1}), x}), RuntimeError, "on cpu and cuda:0");
  EXPECT_ERROR(scale.add_(sum(x)), RuntimeError, "cannot be written to an output on cpu");
  Tensor out = zeros({3});
  EXPECT_ERROR(neg_out(out, x), RuntimeError, "cannot be written to an output on cpu");
}

TEST(Devices, EachOutputOfAGraphIsWhereEagerCallsWouldLeaveIt) {
  const Kernel kernel = fuse([](const Tensor& host, const Tensor& device) {
    const Tensor total = host.to(gpu) + device;
    return std::vector{total, total.to(Device{}).slice(0, 1), host * 2, host.slice(0, 1)};
  });
  const Tensor host = tensor({1, 2});
  const std::vector<Tensor> outputs =
      kernel.run(std::array<Argument, 2>{host, tensor({10, 20}, {}, gpu)});
  EXPECT_TRUE(same_on_gpu(outputs[0], tensor({11, 22})));
  for (const Tensor& output : std::span(outputs).subspan(1)) ASSERT_EQ(output.device(), Device{});
  EXPECT_HOLDS(outputs[1], int64, 22);
  EXPECT_HOLDS(outputs[2], int64, 2, 4);
  EXPECT_EQ(outputs[3].data(), host.slice(0, 1).data());

  const Kernel writes_both = fuse([](auto a, auto b) { return std::vector{a.neg_(), b.neg_()}; });
  EXPECT_ERROR(writes_both.run(std::array<Argument, 2>{host, outputs[0]}), RuntimeError,
               "the tensors that one call writes must be on one device");
  EXPECT_HOLDS(host, int64, 1, 2);
}

TEST(Devices, AScriptFollowsItsInputs) {
  const Kernel kernel = compile(R"(graph(%x : Tensor):
  %none : NoneType = prim::Constant()
  %three : int = prim::Constant[value=3]()
  %where : Device = prim::device(%x)
  %steps : Tensor = aten::arange(%three, %none, %none, %where, %none)
  %y : Tensor = aten::mul(%x, %steps)
  return (%y))");
  EXPECT_TRUE(same_on_gpu(kernel(full({3}, 5, {}, gpu)), tensor({0, 5, 10})));
  EXPECT_HOLDS(kernel(full({3}, 5)), int64, 0, 5, 10);
}

TEST(Devices, AZeroDivisorSurfacesOnceAtTheNextSynchronisation) {
  const Tensor x = arange(300, DType::int32, gpu);
  static_cast<void>(floor_divide(x, x));
  EXPECT_ERROR(cuda::synchronize(), RuntimeError, "floor_divide: integer division by zero");
  cuda::synchronize();
  EXPECT_ERROR(remainder(x, x).at({5}), RuntimeError, "remainder: integer division by zero");
  EXPECT_EQ(floor_divide(x.slice(0, 1), x.slice(0, 1)).at({-1}).to_int(), 1);
}

TEST(Devices, ElementsCanBeReadAndPrinted) {
  const Tensor x = arange(6, DType::int32, gpu).view({2, 3}).t();
  EXPECT_EQ(x.at({2, 0}).to_int(), 2);
  EXPECT_EQ(sum(x).item().to_int(), 15);
  EXPECT_EQ(to_string(x.select(0, 1)), "tensor([1, 4], device='cuda:0', dtype=int32)");
}

TEST(Devices, UnalignedMemoryAndImpossibleSizesAreRefused) {
  const Tensor bytes = empty({16}, DType::uint8, gpu);
  EXPECT_ERROR(from_blob(bytes.slice(0, 1).data(), {2}, DType::float32, {.device = gpu}),
               ValueError, "must be aligned to 4 bytes");
  EXPECT_ERROR(bytes.repeat({std::int64_t{1} << 40}), MemoryError, "bytes on cuda:0");
  EXPECT_EQ(sum(ones({5}, DType::int8, gpu)).item().to_int(), 5);
}

TEST(Devices, ExplainShowsTheGridAndThePtx) {
  const Tensor x = ones({4096}, DType::float16, gpu);
  const std::string text =
      fuse([](auto a) { return a * a; }).explain(std::array<Argument, 1>{x}, {.assembly = true});
  EXPECT_THAT(text, AllOf(HasSubstr("1 fusion group for cuda:0"), HasSubstr("flat, up to 8 lanes"),
                          HasSubstr(".target sm_80")));
}

}  // namespace
}  // namespace ridgeline::test
