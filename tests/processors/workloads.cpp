#include "processors/workloads.h"

#include <fmt/format.h>

#include "backend/cpu/jit/compiler.h"
#include "core/plain.h"
#include "frontend/builder.h"
#include "ops/table.h"

namespace ridgeline::test {
namespace {

void add_if_valid(std::vector<Workload>& all, std::string_view label, const Kernel& kernel,
                  const Inputs& inputs) {
  try {
    schedule_of(kernel, inputs.arguments());
  } catch (const Error&) {
    return;
  }
  all.push_back(
      {fmt::format("{} of {}", label, describe(inputs.tensors.front().view)), kernel, inputs});
}

/// A copy with spare bytes after it. qemu 7.2 reads too far for `vcvtdq2pd`, into a guard page.
Viewed unguarded(const Viewed& guarded) {
  const auto& [view, memory] = guarded;
  const Tensor copy = empty({memory.numel() + 64}, memory.dtype()).slice(0, 0, memory.numel());
  core::plain_copy(copy, memory);
  const auto offset = static_cast<char*>(view.data()) - static_cast<char*>(memory.data());
  return {from_blob(static_cast<char*>(copy.data()) + offset, view.sizes(), view.dtype(),
                    {.strides = view.strides()}),
          copy};
}

/// Ordinary and special values, but no integer that a division would refuse.
Viewed operand(DType dtype, Random& random) {
  const Tensor memory = guarded_vector(2003, dtype, random);
  for (std::int64_t i = 0; i < memory.numel() && !is_floating_point(dtype); ++i) {
    if (!memory.at({i}).to_bool()) core::plain_fill(memory.select(0, i), -1);
  }
  return unguarded({memory, memory});
}

}  // namespace

void make_ordinary(const Tensor& memory, Random& random) {
  for (std::int64_t i = 0; i < memory.numel() && is_floating_point(memory.dtype()); ++i) {
    if (std::abs(memory.at({i}).to_double()) < 50) continue;
    core::plain_fill(memory.select(0, i), static_cast<double>(random.between(-99, 99)) / 7);
  }
}

std::vector<Workload> pointwise_workloads(DType dtype) {
  std::vector<Workload> all;
  Random random(static_cast<std::uint64_t>(dtype));
  for (const ir::Schema& op : ops::operators()) {
    if (!op.has(ir::trait::is_pointwise) || op.has(ir::trait::is_internal)) continue;
    Inputs inputs;
    while (inputs.tensors.size() < op.operand_count())
      inputs.tensors.push_back(operand(dtype, random));
    const ir::Graph impl = frontend::eager_graph({&op});
    add_if_valid(all, op.name(), detail::KernelImpl::make(impl), inputs);
  }
  return all;
}

std::vector<Workload> layout_workloads(DType dtype) {
  Random random(static_cast<std::uint64_t>(dtype));
  const DType other = random.pick(all_dtypes);
  const std::pair<const char*, Kernel> kernels[] = {
      {"sum", fuse([](auto& x) { return sum(x); })},
      {"row sums", fuse([](auto& x) { return sum(x, 1); })},
      {"column sums", fuse([](auto& x) { return sum(x, 0); })},
      {"prod", fuse([](auto& x) { return prod(x, 1); })},
      {"amax", fuse([](auto& x) { return amax(x, 1); })},
      {"argmin", fuse([](auto& x) { return argmin(x, 0); })},
      {"var", fuse([](auto& x) { return var(x, 1); })},
      {"softmax", fuse([](auto& x) { return softmax(x, 1); })},
      {"dropout", fuse([](auto& x) { return dropout(x, 0.3); })},
      {"repeat", fuse([](auto& x) { return x.repeat({2, 3}); })},
      {"transpose", fuse([](auto& x) { return x.t().contiguous(); })},
      {"gather", fuse([](auto& x) { return index_select(x, 1, argmin(x, 1)); })},
      {"scatter", fuse([](auto& x) { return index_add(x, 1, argmin(x.slice(0, 0, 3), 0), x); })},
      {"cumsum", fuse([](auto& x) { return cumsum(x, 1); })},
      {"max_pool", fuse([](auto& x) { return max_pool1d(pad(x, {2, 2}, "reflect"), 3, 2, 1); })},
      {"conversion", fuse([&](auto& x) { return x.to(other); })}};
  std::vector<Workload> all;
  for (const auto& [label, kernel] : kernels) {
    for (const Sizes& sizes : {Sizes{70, 133}, Sizes{500, 3}}) {
      const Viewed x = random_view(sizes, dtype, random, false);
      make_ordinary(x.memory, random);
      add_if_valid(all, label, kernel, {{unguarded(x)}});
    }
  }
  return all;
}

bool calls_math_library(const Workload& workload) {
  const cpu::Target without_fma{.triple = "x86_64-unknown-linux-gnu", .processor = "x86-64-v2"};
  for (const cpu::LoopPlan& loop : cpu_plans(workload.kernel, workload.inputs.arguments()).loops) {
    for (const cpu::Nest& nest : loop.nests) {
      if (llvm_ir(nest.code, without_fma).find("@Sleef_") != std::string::npos) return true;
    }
  }
  return false;
}

}  // namespace ridgeline::test
