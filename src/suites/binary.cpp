// add and copy_, with the cases and names of PyTorch's operator_benchmark.

#include "core/plain.h"
#include "ridgeline/ridgeline.h"
#include "suites/plain_add.h"
#include "suites/suites.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Tensors;

void declare_add(lab::Case& c, const Tensor& one, const Tensor& two) {
  c.input("one", one);
  c.input("two", two);
  c.reference([](Tensors t) { return plain_add(t[0], t[1]); }, lab::exact);
  c.implementation("ridgeline", [](Tensors t) { return add(t[0], t[1]); });
}

void declare_broadcast(lab::Case& c) {
  declare_add(c, randn(c.sizes("in_one"), c.dtype("dtype"), c.device()),
              randn(c.sizes("in_two"), c.dtype("dtype"), c.device()));
}

void declare_same_shape(lab::Case& c) {
  // The whole range of the dtype, so that sums and narrowing copies wrap.
  const auto random = [&](DType dtype) {
    const std::int64_t bound = std::int64_t{1} << (8 * itemsize(dtype) - 1);
    return randint(-bound, bound, {c.integer("M"), c.integer("N"), c.integer("K")}, dtype,
                   c.device());
  };
  const Tensor one = random(c.dtype("dtype_one"));
  const Tensor two = random(c.dtype("dtype_two"));
  c.flops(c.op() == "add" ? one.numel() : 0);
  if (c.op() == "add") return declare_add(c, one, two);

  c.output("one", one);
  c.input("two", two);
  c.reference([](Tensors t) { core::plain_copy(t[0], t[1]); });
  c.implementation("ridgeline", [](Tensors t) { t[0].copy_(t[1]); });
}

}  // namespace

lab::Benchmark binary_broadcast_suite() {
  return {.suite = "binary",
          .operators = {"add"},
          .configs = lab::config_list({"in_one", "in_two"},
                                      {{lab::Sizes{64, 1, 64}, lab::Sizes{1, 64, 1}}},
                                      {{"device", {"cpu"}}, {"dtype", {DType::float32}}}),
          .declare = declare_broadcast,
          .fuzz = {.strides = true}};
}

lab::Benchmark binary_suite() {
  const lab::ConfigAxis devices = {"device", {"cpu", "cuda"}};
  const lab::Configs short_cases =
      lab::config_list({"M", "N", "K"}, {{1, 1, 1}, {64, 64, 64}, {64, 64, 128}},
                       {devices, {"dtype_one", {DType::int32}}, {"dtype_two", {DType::int32}}});
  const lab::Configs long_cases =
      lab::cross_product_configs({{"M", {8, 128}},
                                  {"N", {32, 64}},
                                  {"K", {256, 512}},
                                  devices,
                                  {"dtype_one", {DType::int8, DType::int32}},
                                  {"dtype_two", {DType::int8, DType::int32}}},
                                 {"long"});
  return {.suite = "binary",
          .operators = {"add", "copy_"},
          .configs = short_cases + long_cases,
          .declare = declare_same_shape,
          .fuzz = {.sizes = {"M", "N", "K"}, .strides = true}};
}

}  // namespace ridgeline::benchmarks
