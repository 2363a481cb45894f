// The kernels of examples/embed, called in three ways. All use our pool of threads. The
// just-in-time compiler's calls allocate their outputs, and the others are given theirs.

#include <ridgeline/lab/lab.h>
#include <ridgeline/ridgeline.h>

#include "dequantise.h"
#include "residual_rms_norm.h"
#include "seeded_dropout.h"

namespace rl = ridgeline;
using rl::lab::Tensors;

namespace {

constexpr std::int64_t width = 4096;
constexpr int most_threads = 1024;

/// All that a caller keeps from one call to the next.
struct Call {
  Call(const rl::PreparedKernel& kernel, Tensors inputs, std::int64_t rows)
      : rows(rows), workspace(kernel.workspace_bytes(most_threads)) {
    for (const rl::Tensor& input : inputs) pointers.push_back(input.data());
    while (outputs.size() < kernel.output_count())
      pointers.push_back(outputs.emplace_back(rl::empty({rows, width})).data());
  }

  template <class T = float>
  T* at(std::size_t i) const {
    return static_cast<T*>(pointers[i]);
  }

  std::int64_t rows;
  std::vector<std::byte> workspace;
  std::vector<void*> pointers;
  std::vector<rl::Tensor> outputs;
  ridgeline_threads threads = rl::thread_pool();
};

/// Declares the three implementations, for a case whose inputs are declared already.
template <class Exported>
void compare(rl::lab::Case& c, const std::string& description,
             const std::vector<rl::Scalar>& numbers, Exported exported) {
  const rl::Kernel kernel = rl::load(GRAPHS "/" + c.op() + ".rlg");
  const rl::PreparedKernel prepared = rl::prepare(kernel, {description});
  const std::int64_t rows = c.integer("rows");
  const auto jit = [=](Tensors inputs) {
    std::vector<rl::Argument> arguments(inputs.begin(), inputs.end());
    arguments.insert(arguments.end(), numbers.begin(), numbers.end());
    return [=] { return kernel.run(arguments); };
  };
  const auto embedded = [=](const auto& function) {
    return [=](Tensors inputs) {
      return [=, call = std::make_shared<Call>(prepared, inputs, rows)] {
        const ridgeline_status status = function(*call);
        if (status != RIDGELINE_OK) throw std::runtime_error(ridgeline_status_text(status));
        return Tensors(call->outputs);
      };
    };
  };
  c.reference([=](Tensors inputs) { return jit(inputs)(); });
  c.prepared_implementation("jit", jit);
  c.prepared_implementation(
      "prepared", embedded([=](Call& it) {
        return prepared({it.pointers, {it.rows}, numbers, it.workspace, &it.threads});
      }));
  c.prepared_implementation("exported", embedded(exported));
}

void declare(rl::lab::Case& c) {
  const std::int64_t rows = c.integer("rows");
  if (c.op() == "residual_rms_norm") {
    c.input("x", rl::randn({rows, width}));
    c.input("residual", rl::randn({rows, width}));
    c.input("weight", rl::randn({width}));
    compare(c, "x=float32[*,4096]", {}, [](Call& it) {
      return residual_rms_norm(it.at(0), it.at(1), it.at(2), it.at(3), it.at(4), it.rows,
                               it.workspace.data(), it.workspace.size(), &it.threads);
    });
  } else if (c.op() == "dequantise") {
    c.input("q", rl::randint(-128, 128, {rows, width}, rl::DType::int8));
    c.input("scale", rl::randn({rows, 1}));
    compare(c, "q=int8[*,4096]", {3}, [](Call& it) {
      return dequantise(it.at<std::int8_t>(0), it.at(1), 3, it.at(2), it.rows, it.workspace.data(),
                        it.workspace.size(), &it.threads);
    });
  } else {
    c.input("x", rl::randn({rows, width}));
    compare(c, "x=float32[*,4096]", {0.1, 42}, [](Call& it) {
      return seeded_dropout(it.at(0), 0.1, 42, it.at(1), it.rows, it.workspace.data(),
                            it.workspace.size(), &it.threads);
    });
  }
}

const rl::lab::Registration registration(
    {.operators = {"residual_rms_norm", "dequantise", "seeded_dropout"},
     .configs = rl::lab::cross_product_configs({{"rows", {1, 16, 4096}}}),
     .declare = declare});

}  // namespace
