#include "core/gpu/capture.h"

#include <bit>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/deferred.h"
#include "core/tensor_impl.h"

namespace ridgeline::cuda {
namespace {

/// By the driver's number for the capture, which it never gives to another.
struct Captures : std::map<std::uint64_t, Capture> {};

/// The driver calls this, on a thread of its own, once no replay is running or can be started.
void end_of_graph(void* number) {
  defer([number] {
    const Captures::node_type ended =
        core::Locked<Captures>()->extract(std::bit_cast<std::uint64_t>(number));
  });
}

}  // namespace

Capture& Capture::of(Stream stream) {
  int status = capture_status_none;
  std::uint64_t number = 0;
  CUgraph_st* graph = nullptr;
  driver().cuStreamGetCaptureInfo_v2(stream, &status, &number, &graph, nullptr, nullptr);
  if (status != capture_status_active)
    fail<RuntimeError>(
        "the stream is being captured into a CUDA graph, and an earlier call has broken that "
        "capture");
  const core::Locked<Captures> all;
  if (!all->contains(number)) {
    CUuserObject_st* owner = nullptr;
    driver().cuUserObjectCreate(&owner, std::bit_cast<void*>(number), end_of_graph, 1,
                                user_object_without_wait);
    driver().cuGraphRetainUserObject(graph, owner, 1, user_object_moved);
  }
  return (*all)[number];
}

void Capture::keep(const Tensor& tensor) {
  const detail::TensorImpl& owner = detail::TensorImpl::checked(tensor).owner();
  const std::lock_guard lock(mutex_);
  if (owner.held != nullptr) tensors_.try_emplace(&owner, tensor);
}

void Capture::keep(const std::shared_ptr<const void>& object) {
  const std::lock_guard lock(mutex_);
  objects_.try_emplace(object.get(), object);
}

Tensor& Capture::seed_shift(Stream stream) {
  const std::lock_guard lock(mutex_);
  return seed_shifts_[stream];
}

}  // namespace ridgeline::cuda
