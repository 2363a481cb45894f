// Queuing one CUDA kernel on the current stream, or adding it to the graph that is being captured.
#pragma once

#include <map>

#include "backend/backend.h"
#include "backend/cuda/jit/compiler.h"
#include "backend/cuda/plan/program.h"

namespace ridgeline::cuda {

class Context;

class GridLaunch : public backend::Launch {
 public:
  /// Compiles for tensors whose memory starts on a whole vector. Others compile when they come.
  GridLaunch(const ir::Graph& graph, const Work& work, GridPlan widest, Device device);

  void run(const backend::LaunchArguments& arguments) override;
  std::int64_t heap_bytes() const override;

 private:
  struct Variant {
    GridPlan plan;
    std::shared_ptr<const Code> code;
  };
  struct Check {
    std::size_t word;
    core::Fault fault;
    std::uint32_t code;
  };
  /// The most lanes, and the spec's `shifted_words`.
  using Key = std::pair<int, std::vector<std::size_t>>;

  /// The most with which these addresses are aligned.
  int lanes_for(const std::uintptr_t* addresses) const;
  Variant& variant_for(const Key& key);
  const Tensor& seed_shift(const Context& context) const;

  std::function<GridPlan(int)> grid_;
  GridPlan widest_;
  Device device_;
  std::vector<Check> checks_;
  /// The position of each number's word, and its slot.
  std::vector<std::pair<std::size_t, std::int32_t>> number_slots_;
  std::map<Key, Variant> variants_;
};

}  // namespace ridgeline::cuda
