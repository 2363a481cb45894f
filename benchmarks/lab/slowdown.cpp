// The subject of compare_rates.sh: a loop on working sets from 16 kB to 8 MB. With SLOWER=1 in
// the environment it goes over a twentieth of its data again.

#include <cstdlib>

#include "ridgeline/lab/lab.h"

namespace {

namespace rl = ridgeline;
using rl::lab::Tensors;

[[gnu::noinline]] void halve(const float* x, float* y, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) y[i] = 0.5F * x[i];
}

void declare(rl::lab::Case& c) {
  const std::int64_t count = c.integer("N");
  const std::int64_t again = std::getenv("SLOWER") != nullptr ? count / 20 : 0;
  c.input("x", rl::rand({count}));
  c.output("y", rl::empty({count}));
  c.prepared_implementation("loop", [=](Tensors t) {
    return [=, x = t[0].data<float>(), y = t[1].data<float>()] {
      halve(x, y, count);
      halve(x, y, again);
    };
  });
}

const rl::lab::Registration registration(
    {.operators = {"halve"},
     .configs = rl::lab::cross_product_configs(
         {{"N", {2000, 5000, 12000, 30000, 80000, 200000, 500000, 1000000}}}),
     .declare = declare});

}  // namespace
