// Fuses a function and a TorchScript graph, and checks both against the operators run one by one.

#include <ridgeline/ridgeline.h>

#include <iostream>

namespace rl = ridgeline;

constexpr const char* script = R"(graph(%a : Tensor, %b : Tensor):
  %s : Tensor = aten::sin(%a)
  %y : Tensor = aten::mul(%s, %b)
  return (%y))";

int main() {
  const rl::Tensor a = rl::rand({512, 512});
  const rl::Tensor b = rl::rand({512, 512}).t();
  const rl::Tensor eager = rl::sin(a) * b;

  const rl::Kernel fused = rl::fuse([](const auto& x, const auto& y) { return rl::sin(x) * y; });
  for (const rl::Kernel& kernel : {fused, rl::compile(script)}) {
    if (rl::any(rl::ne(kernel(a, b), eager)).item().to_bool()) {
      std::cerr << "the fused result differs\n";
      return 1;
    }
  }
  std::cout << fused.explain({a, b});
}
