// What a Kernel, or an eager operator, is: a graph and the settings that its plans are made with.
#pragma once

#include <cstdint>
#include <memory>

#include "backend/backend.h"
#include "ir/graph.h"

#include "ridgeline/kernel.h"

namespace ridgeline::detail {

struct KernelImpl {
  explicit KernelImpl(ir::Graph graph, backend::PlanOptions options = {});
  KernelImpl(const KernelImpl&) = delete;
  /// Frees its plans on every thread. That takes a `core::Locked`, so the caller must hold none.
  ~KernelImpl();

  static Kernel make(ir::Graph graph, backend::PlanOptions options = {}) {
    return Kernel(std::make_shared<const KernelImpl>(std::move(graph), options));
  }
  static const KernelImpl& of(const Kernel& kernel) { return *kernel.impl_; }

  /// Never used twice, so that what a cache still has of a dead kernel matches no other.
  std::uint64_t id;
  ir::Graph graph;
  backend::PlanOptions options;
};

}  // namespace ridgeline::detail

namespace ridgeline {
using detail::KernelImpl;
}
