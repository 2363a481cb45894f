// What the tests over the simulated driver share.
#pragma once

#include <cuda.h>

#include "backend/cuda/gpu.h"
#include "backend/cuda/simulator/simulator.h"

namespace ridgeline::test {

using simulator::fail_next;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

inline cuda::Stream stream_number(std::uintptr_t number) {
  return reinterpret_cast<cuda::Stream>(number);  // NOLINT(performance-no-int-to-ptr)
}

/// Since the last time, without the pushes, the pops and the questions about capture. One on a
/// stream ends in "@" and its number.
inline std::vector<std::string> calls() {
  std::vector<std::string> names;
  for (const auto& [name, stream] : simulator::take_calls()) {
    if (name.starts_with("cuCtxP") || name == "cuStreamIsCapturing") continue;
    names.push_back(stream == 0 ? name : name + "@" + std::to_string(stream));
  }
  return names;
}

class DriverCalls : public testing::Test {
 protected:
  void SetUp() override {
    before_ = settled();
    x_ = arange(1000, DType::int32, gpu);
    static_cast<void>(x_ + x_);
    cuda::synchronize();
    calls();
  }

  /// No test may leave memory, an event or a pushed context behind.
  void TearDown() override {
    x_ = {};
    simulator::Held after = settled();
    after.modules = before_.modules;
    EXPECT_EQ(after, before_);
  }

  static simulator::Held settled() {
    cuda::synchronize();  // This may start to free what a destroyed graph held.
    cuda::synchronize();
    cuda::synchronize({DeviceType::cuda, 1});
    return simulator::held();
  }

  Tensor x_;

 private:
  simulator::Held before_{};
};

/// Makes a GPU's context current while it lives, as another library's code has it.
class InContext {
 public:
  explicit InContext(int device = gpu.index) {
    cuDevicePrimaryCtxRetain(&context_, device);
    cuCtxPushCurrent(context_);
  }
  ~InContext() { cuCtxPopCurrent(&context_); }

 private:
  CUcontext context_ = nullptr;
};

}  // namespace ridgeline::test
