#include "ridgeline/lab/benchmark.h"

#include "core/fail.h"
#include "lab/cases/contents.h"
#include "ridgeline/detail/lazy.h"
#include "ridgeline/generator.h"

namespace ridgeline::lab {
namespace {

std::vector<Benchmark>& registry() {
  return ridgeline::detail::lazy([] { return std::vector<Benchmark>(); });
}

}  // namespace

Registration::Registration(Benchmark benchmark) { registry().push_back(std::move(benchmark)); }

const std::vector<Benchmark>& registered_benchmarks() { return registry(); }

void declare(const Benchmark& benchmark, Case& into) {
  if (!benchmark.foreign_devices && !is_available(into.device())) {
    into.skip(into.text("device") + " is not available");
    return;
  }
  manual_seed(0);
  benchmark.declare(into);
}

const std::string& suite_of(const Benchmark& benchmark) {
  if (benchmark.operators.empty() || !benchmark.declare) {
    fail<ValueError>("benchmark \"{}\" needs an operator and a function", benchmark.suite);
  }
  return benchmark.suite.empty() ? benchmark.operators.front() : benchmark.suite;
}

}  // namespace ridgeline::lab
