// The subject of compare_rates.sh: a loop on working sets from 16 kB to 8 MB, whose slower form
// goes over a twentieth of its data again. The suite "alone" has the slower form if SLOWER=1 is in
// the environment. The suite "together" has both forms in each case.

#include <cstdlib>

#include "ridgeline/lab/lab.h"

namespace {

namespace rl = ridgeline;
using rl::lab::Tensors;

[[gnu::noinline]] void halve(const float* x, float* y, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) y[i] = 0.5F * x[i];
}

void add_loop(rl::lab::Case& c, const char* name, bool slower) {
  const std::int64_t count = c.integer("N");
  const std::int64_t again = slower ? count / 20 : 0;
  c.prepared_implementation(name, [=](Tensors t) {
    return [=, x = t[0].data<float>(), y = t[1].data<float>()] {
      halve(x, y, count);
      halve(x, y, again);
    };
  });
}

void declare(rl::lab::Case& c) {
  c.input("x", rl::rand({c.integer("N")}));
  c.output("y", rl::empty({c.integer("N")}));
  c.reference([](Tensors t) { halve(t[0].data<float>(), t[1].data<float>(), t[0].numel()); });
  add_loop(c, "loop", std::getenv("SLOWER") != nullptr);
  if (c.op() == "alone") return;
  add_loop(c, "same", false);
  add_loop(c, "slower", true);
}

const rl::lab::Configs sizes = rl::lab::cross_product_configs(
    {{"N", {2000, 5000, 12000, 30000, 80000, 200000, 500000, 1000000}}});
const rl::lab::Registration alone({.operators = {"alone"}, .configs = sizes, .declare = declare});
const rl::lab::Registration together({.operators = {"together"},
                                      .configs = sizes,
                                      .declare = declare});

}  // namespace
