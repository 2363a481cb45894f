// The cost of a small call: a * (a * b) eager, as a static and a symbolic graph, and in plain C++.

#include <fmt/format.h>

#include <cstdlib>
#include <memory>

#include "ridgeline/ridgeline.h"
#include "suites/plain_fused.h"
#include "suites/suites.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Tensors;

struct Free {
  void operator()(float* block) const { std::free(block); }
};
using Block = std::unique_ptr<float, Free>;

Kernel compile_graph(const std::string& size, const std::string& more_inputs) {
  const std::string vector = fmt::format("Float({}, strides=[1], device=cpu)", size);
  return compile(
      fmt::format("graph(%a : {0}, %b : {0}{1}):\n"
                  "  %ab : {0} = aten::mul(%a, %b)\n"
                  "  %aab : {0} = aten::mul(%a, %ab)\n"
                  "  return (%aab)\n",
                  vector, more_inputs));
}

Tensor reference(Tensors t) {
  Tensor result = empty(t[0].sizes());
  for (std::int64_t i = 0; i < result.numel(); ++i) {
    const float a = t[0].data<float>()[i];
    result.data<float>()[i] = a * (a * t[1].data<float>()[i]);
  }
  return result;
}

void declare(lab::Case& c) {
  const std::int64_t size = c.integer("N");
  c.input("a", rand({size}));
  c.input("b", rand({size}));
  c.flops(2 * size);
  c.reference(reference, lab::exact);

  const Kernel fixed = compile_graph(std::to_string(size), "");
  const Kernel symbolic = compile_graph("SS(-2)", ", %SS_2 : int");
  c.implementation("eager", [](Tensors t) { return t[0] * (t[0] * t[1]); });
  c.implementation("static", [fixed](Tensors t) { return fixed(t[0], t[1]); });
  c.implementation("symbolic", [symbolic, size](Tensors t) { return symbolic(t[0], t[1], size); });
  // It gets its pointers for nothing, as a C++ caller would have them.
  c.prepared_implementation(
      "plain",
      [size](Tensors t) {
        return [a = t[0].data<float>(), b = t[1].data<float>(), size] {
          return Block(plain_fused(a, b, size));
        };
      },
      [size](Block block) {
        const std::shared_ptr<float> owner = std::move(block);
        return from_blob(owner.get(), {size}, DType::float32, {.release = [owner] {}});
      });
}

}  // namespace

lab::Benchmark fused_suite() {
  return {.operators = {"fused"},
          .configs = lab::cross_product_configs({{"N", {32, 64, 512, 2048}}}),
          .declare = declare,
          .fuzz = {.sizes = {"N"}}};
}

}  // namespace ridgeline::benchmarks
