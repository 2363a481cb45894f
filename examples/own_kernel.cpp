// Your own kernel under the lab: checked, timed beside the roof, and fuzzed by `fuzz saxpy`.
// Linking ridgeline::lab_main gives it the whole command line. It needs neither the JIT nor LLVM.

#include <ridgeline/lab/lab.h>

namespace rl = ridgeline;
using rl::lab::Tensors;

static void saxpy(const float* __restrict x, float* __restrict y, std::int64_t n) {
  for (std::int64_t i = 0; i < n; ++i) y[i] += 0.5F * x[i];
}

static void declare(rl::lab::Case& c) {
  const std::int64_t n = c.integer("N");
  c.input("x", rl::rand({n}));
  c.updated("y", rl::rand({n}));
  c.flops(2 * n);
  c.reference([n](Tensors t) {
    for (std::int64_t i = 0; i < n; ++i) t[1].data<float>()[i] += t[0].data<float>()[i] / 2;
  });
  c.implementation("serial", [n](Tensors t) { saxpy(t[0].data<float>(), t[1].data<float>(), n); });
  c.implementation("threaded", [n](Tensors t) {
    rl::parallel_for(n, 1 << 14, [&](std::int64_t begin, std::int64_t end) {
      saxpy(t[0].data<float>() + begin, t[1].data<float>() + begin, end - begin);
    });
  });
}

static const rl::lab::Registration registration(
    {.operators = {"saxpy"},
     .configs = rl::lab::cross_product_configs({{"N", {1 << 10, 1 << 17, 1 << 24}}}),
     .declare = declare,
     .fuzz = {.sizes = {"N"}}});
