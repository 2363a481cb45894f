// Times the same functions with the lab and with Google Benchmark, in turns. Prints both medians,
// and the median ratio of neighbouring turns, which the machine's drift leaves alone. The empty
// function shows what each harness adds to a call.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "lab/statistics.h"
#include "ridgeline/lab/lab.h"
#include "suites/plain_fused.h"

namespace {

namespace rl = ridgeline;
namespace lab = rl::lab;

constexpr int turns = 40;
constexpr double turn_seconds = 0.03;

class Collector : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) times.push_back(run.real_accumulated_time / run.iterations);
  }

  std::vector<double> times;
};

template <class Function>
void time_both(const std::string& name, Function function) {
  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      function();
      benchmark::ClobberMemory();
    }
  })->MinTime(turn_seconds);
  lab::Case declared(name, {});
  declared.implementation("lab", [=](lab::Tensors /*none*/) { function(); });

  Collector theirs;
  std::vector<double> ours;
  for (int turn = 0; turn < turns; ++turn) {
    benchmark::RunSpecifiedBenchmarks(&theirs);
    ours.push_back(
        lab::measure(declared, {.timing = {.min_run_time = turn_seconds}})[0].median_seconds());
  }
  const auto summary = [](const std::vector<double>& times) {
    return fmt::format("{:12.2f} {:4.1f}%", 1e9 * lab::median(times),
                       100 * lab::interquartile_range(times) / lab::median(times));
  };
  std::vector<double> ratios(turns);
  std::ranges::transform(ours, theirs.times, ratios.begin(), std::divides());
  const lab::Interval interval = lab::median_interval(ratios);
  fmt::print("{:<20}{}{}{:8.3f} (95%: {:.3f} to {:.3f})\n", name, summary(ours),
             summary(theirs.times), lab::median(ratios), interval.low, interval.high);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  fmt::print("{:<20}{:>12} {:>5}{:>12} {:>5}{:>8}\n", "function", "lab ns", "IQR", "Google ns",
             "IQR", "ratio");
  time_both("empty", [] {});
  for (const std::int64_t size : {32, 2048, 1 << 20}) {
    const rl::Tensor a = rl::rand({size});
    const rl::Tensor b = rl::rand({size});
    time_both(fmt::format("a*(a*b) at {}", size), [a = a.data<float>(), b = b.data<float>(), size] {
      std::free(rl::benchmarks::plain_fused(a, b, size));
    });
  }
}
