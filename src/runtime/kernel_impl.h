// What a Kernel, or an eager operator, is: a graph and the settings that its plans are made with.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/cpu/plan/loop_plan.h"
#include "ir/graph.h"
#include "passes/fusion.h"
#include "ridgeline/kernel.h"

namespace ridgeline::runtime {

struct KernelImpl {
  /// `hardware` stands in for the host's, which lets tests reach every plan with small tensors.
  explicit KernelImpl(ir::Graph graph, passes::Fusion fusion = passes::Fusion::across_operators,
                      std::optional<backend::Hardware> hardware = {});
  KernelImpl(const KernelImpl&) = delete;
  /// Frees its plans on every thread. That takes a `core::Locked`, so the caller must hold none.
  ~KernelImpl();

  static Kernel make(std::shared_ptr<const KernelImpl> impl) { return Kernel(std::move(impl)); }
  static const KernelImpl& of(const Kernel& kernel) { return *kernel.impl_; }

  /// Never used twice, so that what a cache still has of a dead kernel matches no other.
  std::uint64_t id;
  ir::Graph graph;
  passes::Fusion fusion;
  std::optional<backend::Hardware> hardware;
};

}  // namespace ridgeline::runtime
