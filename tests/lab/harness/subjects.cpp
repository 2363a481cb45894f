// A benchmark program with planted faults, on a simulated clock, for the tests to run.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "core/machine.h"
#include "core/plain.h"
#include "lab/harness/simulated_clock.h"
#include "ridgeline/lab/lab.h"

namespace ridgeline::lab {
namespace {

SimulatedClock simulated;

void copy(Tensors t) {
  simulated.advance(2e-6);
  core::plain_copy(t[1], t[0]);
}

void declare_copy(Case& c, Ints sizes, DType dtype = DType::float32) {
  c.input("x", randint(1, 100, sizes, dtype));
  c.output("y", empty(sizes, dtype));
  c.reference(copy);
  c.implementation("right", copy);
}

void crash() {
  prctl(PR_SET_DUMPABLE, 0);      // No core file.
  std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would turn it into an exit.
  std::raise(SIGSEGV);
}

void declare_fault(Case& c) {
  if (c.op() == "set_up_crashes") crash();
  if (c.op() == "set_up_throws") throw std::runtime_error("no data");
  declare_copy(c, {8});
  c.implementation("faulty", [op = c.op(), calls = std::make_shared<int>()](Tensors t) {
    copy(t);
    if (op == "crashes" || (op == "crashes_late" && ++*calls > 100)) crash();
    if (op == "throws") throw std::runtime_error("bad luck");
    if (op == "exits") std::_Exit(0);
    if (op == "wrong") t[1].data<float>()[7] = 0;
    if (op == "mutates") t[0].data<float>()[0] = 0;
  });
}

void declare_hang(Case& c) {
  declare_copy(c, {8});
  c.implementation("faulty", [](Tensors /*t*/) { pause(); });
}

/// The third case sends the program that started this one a signal, twice as `timeout` does, and
/// waits to be ended.
template <int signal>
void declare_stopped(Case& c) {
  declare_copy(c, {8});
  if (c.integer("N") != 3) return;
  const pid_t parent = getppid();  // After a SIGKILL, this process would have another.
  kill(parent, signal);
  usleep(1000);
  kill(parent, signal);
  pause();
}

/// After two or more whole vectors of 8 int16, a tail of 5 or more loses its last element.
void declare_tail_bug(Case& c) {
  const Sizes& shape = c.sizes("shape");
  declare_copy(c, shape, c.dtype("dtype"));
  const bool faulty =
      c.dtype("dtype") == DType::int16 && shape.back() > 16 && shape.back() % 8 >= 5;
  c.implementation("vectorised", [faulty](Tensors t) {
    const std::int64_t end = t[0].size(-1) - (faulty ? 1 : 0);
    copy(std::array{t[0].slice(-1, 0, end), t[1].slice(-1, 0, end)});
  });
}

/// One crashes on a reversed output. The other is ten times slower on a transposed input with 24
/// rows or more.
void declare_layout_faults(Case& c) {
  declare_copy(c, {c.integer("M"), c.integer("N")});
  c.implementation("subject", [op = c.op()](Tensors t) {
    copy(t);
    if (op == "fragile" && t[1].stride(1) < 0) crash();
    const bool transposed = std::abs(t[0].stride(0)) < std::abs(t[0].stride(1));
    if (op == "untiled" && transposed && t[0].size(0) >= 24) simulated.advance(18e-6);
  });
}

/// The environment says how this build differs, which is in one row, and only once it takes turns.
void declare_build(Case& c) {
  declare_copy(c, {8});
  const std::string change(c.integer("N") == 2 ? core::environment("CHANGE") : "");
  c.implementation("changed", [change, calls = std::make_shared<int>()](Tensors t) {
    copy(t);
    if (change == "slower") simulated.advance(0.1e-6);
    if (++*calls < 30) return;
    if (change == "crashes") crash();
    if (change == "hangs") pause();
    if (change == "wrong") t[1].data<float>()[7] = 0;
  });
}

std::vector<Benchmark> subjects() {
  const auto sized = [](Case& c) { declare_copy(c, {c.integer("N")}); };
  const auto four = cross_product_configs({{"N", {1, 2, 3, 4}}});
  return {
      {.operators = {"copy"},
       .configs = cross_product_configs({{"N", {8, 9, 10}}, {"device", {"cpu", "cuda:7"}}}),
       .declare = sized,
       .fuzz = {.sizes = {"N"}, .strides = true}},
      {.suite = "faults",
       .operators = {"crashes", "crashes_late", "throws", "exits", "wrong", "mutates",
                     "set_up_crashes", "set_up_throws", "sound"},
       .declare = declare_fault},
      {.operators = {"builds"},
       .configs = cross_product_configs({{"N", {1, 2, 3}}}),
       .declare = declare_build},
      {.operators = {"hangs"}, .declare = declare_hang},
      {.operators = {"interrupted"}, .configs = four, .declare = declare_stopped<SIGINT>},
      {.operators = {"terminated"}, .configs = four, .declare = declare_stopped<SIGTERM>},
      {.operators = {"killed"}, .configs = four, .declare = declare_stopped<SIGKILL>},
      {.operators = {"tail"},
       .configs = cross_product_configs({{"shape", {Sizes{8}, Sizes{8, 8}, Sizes{8, 8, 8}}},
                                         {"dtype", {DType::float32, DType::int16}}}),
       .declare = declare_tail_bug,
       .fuzz = {.sizes = {"shape"}, .strides = true}},
      {.suite = "layouts",
       .operators = {"fragile", "untiled"},
       .configs = config_list({"M", "N"}, {{8, 8}}),
       .declare = declare_layout_faults,
       .fuzz = {.sizes = {"M", "N"}, .strides = true}},
  };
}

}  // namespace
}  // namespace ridgeline::lab

int main(int argc, char** argv) {
  namespace lab = ridgeline::lab;
  return lab::run_program(argc, argv, {.benchmarks = lab::subjects(), .clock = &lab::simulated});
}
