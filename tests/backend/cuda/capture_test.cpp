// Capture into a CUDA graph. The simulator fails a test on any call that would break one.

#include <unistd.h>

#include <set>

#include "backend/cuda/driver_calls.h"
#include "backend/cuda/jit/compiler.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"

namespace ridgeline::test {
namespace {

using Capturing = DriverCalls;
constexpr const char* refusal = "captured into a CUDA graph";
const cuda::Stream captured = stream_number(16);

class Graph {
 public:
  /// Captures what `work` gives the stream, which is current meanwhile.
  explicit Graph(const std::function<void()>& work) {
    const cuda::StreamScope scope(gpu, captured);
    cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
    calls();
    work();
    cuStreamEndCapture(captured, &graph_);
  }
  Graph(const Graph&) = delete;
  ~Graph() { cuGraphDestroy(graph_); }

  void replay() const { cuGraphLaunch(reinterpret_cast<CUgraphExec>(graph_), nullptr); }

 private:
  InContext theirs_;
  CUgraph graph_ = nullptr;
};

TEST_F(Capturing, RunsNothingUntilAReplayWhichReadsThePresentValues) {
  Tensor result;
  const Tensor pending = x_ * 2;
  const Graph graph(
      [&] { result = (x_.add_(1) + pending) * (zeros({1000}, DType::int32, gpu) + 3); });
  EXPECT_EQ(x_.at({7}).to_int(), 7);
  graph.replay();
  EXPECT_EQ(result.at({7}).to_int(), 66);
  x_.fill_(0);
  graph.replay();
  EXPECT_EQ(result.at({7}).to_int(), 45);
}

// The fixture checks that the memory is freed in the end.
TEST_F(Capturing, KeepsTheMemoryAndTheCodeUntilTheGraphIsGone) {
  bool is_released = false;
  {
    const Graph graph([&] {
      const Tensor lent = from_blob(x_.data(), {1000}, DType::int32,
                                    {.device = gpu, .release = [&] { is_released = true; }});
      fuse([](auto a, auto b) { return a.copy_(bitwise_or(b, 64) - 60); })(lent, x_ * 2);
    });
    cuda::set_code_cache_limit(0);
    cuda::set_code_cache_limit(cuda::default_code_cache_limit);
    cuda::synchronize();
    graph.replay();
    EXPECT_EQ(x_.at({1}).to_int(), 6);
    EXPECT_FALSE(is_released);
  }
  settled();
  EXPECT_TRUE(is_released);
}

TEST_F(Capturing, DrawsNewValuesInEachReplayUnlessTheyHaveASeed) {
  const Tensor x = ones({2000}, DType::float32, gpu);
  manual_seed(5);
  std::vector<Tensor> fresh;
  Tensor seeded;
  const Graph graph([&] {
    fresh = {dropout(x, 0.5), dropout(x, 0.5), rand_like(x), softmax(dropout(x, 0.5), 0)};
    seeded = dropout(x, 0.5, true, 5);
  });
  std::set<std::vector<double>> seen;
  for (int replay = 0; replay < 3; ++replay) {
    graph.replay();
    for (const Tensor& it : fresh) seen.insert(values(it.to(Device{})));
    EXPECT_NEAR(mean(fresh[0]).item().to_double(), 1, 0.1);
    EXPECT_TRUE(same_on_gpu(seeded, dropout(ones({2000}), 0.5, true, 5)));
  }
  EXPECT_EQ(seen.size(), 3 * fresh.size());
}

TEST_F(Capturing, RefusesWhatNeedsTheHostAndGoesOn) {
  const Graph graph([&] {
    EXPECT_ERROR(x_.copy_(ones({1000}, DType::int32)), RuntimeError, refusal);
    EXPECT_ERROR(x_ * full({}, 3), RuntimeError, refusal);
    EXPECT_ERROR(x_.at({0}), RuntimeError, refusal);
    EXPECT_ERROR(cuda::synchronize(), RuntimeError, refusal);
    EXPECT_ERROR(release_memory_cache(), RuntimeError, refusal);
    EXPECT_ERROR(cuda::lend(x_, stream_number(32)), RuntimeError, refusal);
    x_.neg_();
    // The default stream would wait for the captured one.
    const cuda::StreamScope legacy(gpu, nullptr);
    EXPECT_ERROR(x_ + x_, RuntimeError, refusal);
  });
  graph.replay();
  EXPECT_EQ(x_.at({7}).to_int(), -7);
}

TEST_F(Capturing, LeavesOtherStreamsWorkingAndOutOfIt) {
  const cuda::StreamScope first(gpu, captured);
  const Tensor on_captured = x_ * 2;
  const Graph graph([&] {
    const cuda::StreamScope second(gpu, stream_number(32));
    const Tensor apart = arange(9, DType::int32, gpu);
    EXPECT_EQ((apart + apart).at({4}).to_int(), 8);
    EXPECT_ERROR(cuda::lend(apart, captured), RuntimeError, refusal);
    EXPECT_ERROR(on_captured + on_captured, RuntimeError, refusal);
  });
}

TEST_F(Capturing, FreesLaterWhatIsDroppedMeanwhile) {
  const cuda::StreamScope scope(gpu, captured);
  Tensor dropped = x_ + x_;
  const Graph graph([&] {
    dropped = {};
    EXPECT_THAT(calls(), ElementsAre());
  });
  calls();
  const Tensor next = empty({4}, DType::int8, gpu);
  EXPECT_THAT(calls(), ElementsAre("cuMemFreeAsync@16", "cuMemAllocFromPoolAsync@16"));
}

// As under torch.cuda.graph, whose stream the driver does not tie to the default one.
TEST_F(Capturing, ByAPeerRefusesTheDefaultStream) {
  const InContext theirs;
  static CUstream stream = nullptr;
  static constexpr cuda::Peer peer{[](Device) { return stream; }, [] {}};
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuda::peer = &peer;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_ERROR(x_ + x_, RuntimeError, "make the captured stream current");
  EXPECT_ERROR(cuda::synchronize(), RuntimeError, refusal);
  CUgraph graph = nullptr;
  cuStreamEndCapture(stream, &graph);
  EXPECT_EQ((x_ + x_).at({3}).to_int(), 6);
  cuda::peer = nullptr;
  cuGraphDestroy(graph);
  cuStreamDestroy(stream);
}

TEST(FirstUseOfAGpu, MayBeDuringACapture) {
  const auto start_while_capturing = [] {
    cuInit(0);
    Tensor result;
    const Graph graph([&] { result = ones({1}, DType::int8, gpu) + 1; });
    graph.replay();
    EXPECT_HOLDS(result.to(Device{}), int8, 2);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, with no GPU started.
  EXPECT_EXIT(start_while_capturing(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ridgeline::test
