// A GPU's primary context, which PyTorch and CuPy share, and the order of work in it.
#pragma once

#include <atomic>
#include <string>

#include "core/fault.h"
#include "core/gpu/driver.h"

namespace ridgeline::cuda {

class Capture;

/// Host memory that a CUDA kernel fills when a check fails.
struct FaultRecord {
  std::uint64_t code;  ///< from `fault_code`, or 0
  std::int64_t value;
  std::int64_t size;
};

/// Set up on first use, and kept until the process ends.
struct Gpu {
  CUctx_st* context = nullptr;
  Pool pool = nullptr;
  /// For allocating and freeing where the user's streams cannot serve.
  Stream own_stream = nullptr;
  FaultRecord* fault = nullptr;
  std::int64_t l2_bytes = 0;
};

/// Makes a GPU's context current while it lives, and then puts the caller's back. Meanwhile a
/// capture into a CUDA graph forbids no call on another stream.
class PushedContext {
 public:
  /// Throws RuntimeError if the device is not available.
  explicit PushedContext(Device device);
  PushedContext(const PushedContext&) = delete;
  ~PushedContext();

  const Gpu& gpu;

  /// Makes later work on `waiter` wait for what `other` has been given so far. Throws RuntimeError
  /// if either is being captured.
  void order(Stream waiter, Stream other) const;

 private:
  int capture_mode_ = capture_mode_relaxed;  ///< the caller's
};

/// The same, for work on this thread's current stream.
class Context : public PushedContext {
 public:
  /// Also throws RuntimeError if any work on the stream would break a capture.
  explicit Context(Device device);

  const Stream stream;
  Capture* const capture;  ///< null unless the stream is being captured into a CUDA graph

  /// Throws RuntimeError during a capture, which can hold no work of the host's.
  void refuse_capture() const;
  /// Waits for `stream`. Throws for a fault of any CUDA kernel that has ended.
  void finish() const;
};

/// A library that shares the GPUs with us, as PyTorch does.
struct Peer {
  Stream (*current_stream)(Device);  ///< of the calling thread
  void (*release_cache)();           ///< returns its unused memory to the driver
};
/// Null until a front end has met one. It must last for ever.
extern constinit std::atomic<const Peer*> peer;

/// Whether work on the stream would join a CUDA graph's capture, or break one. Needs a context. The
/// default stream also counts while the peer captures, since that graph would miss our work.
bool is_capturing(Stream stream);

/// Whether this process has used the device.
bool is_started(Device device);

/// The number by which a CUDA kernel has this error thrown at the next synchronisation.
std::uint32_t fault_code(core::Fault fault, const std::string& label);

/// Needs a Context for as long as it lives.
class Event {
 public:
  explicit Event(unsigned flags = 0) { driver().cuEventCreate(&handle_, flags); }
  Event(const Event&) = delete;
  ~Event() { driver().cuEventDestroy_v2.unchecked(handle_); }

  CUevent_st* handle() const { return handle_; }
  void record(Stream stream) const { driver().cuEventRecord(handle_, stream); }

 private:
  CUevent_st* handle_ = nullptr;
};

}  // namespace ridgeline::cuda
