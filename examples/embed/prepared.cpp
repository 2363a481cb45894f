// A C++ program that loads a graph file, compiles it once, and then serves calls of any size.

#include <ridgeline/ridgeline.h>

#include <cmath>
#include <iostream>

namespace rl = ridgeline;

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "usage: prepared residual_rms_norm.rlg\n", 2;
  const char* const path = argv[1];
  const std::int64_t rows = 513;
  const std::vector<float> x(rows * 4096, 1);
  const std::vector<float> weight(4096, 5);
  std::vector<float> normed(x.size());
  std::vector<float> total(x.size());

  const rl::PreparedKernel norm = rl::prepare(rl::load(path), {"x=float32[*,4096]"});
  const ridgeline_threads pool = rl::thread_pool();
  std::vector<std::byte> workspace(norm.workspace_bytes(pool.count));
  const ridgeline_status status =
      norm({.pointers = {x.data(), x.data(), weight.data(), normed.data(), total.data()},
            .sizes = {rows},
            .workspace = workspace,
            .threads = &pool});

  std::cout << ridgeline_status_text(status) << ": normed " << normed.back() << "\n";
  return status == RIDGELINE_OK && std::abs(normed.back() - 5) < 1e-5F ? 0 : 1;
}
