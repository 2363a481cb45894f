// Reading the records of ridgeline/lab/_declared.py.
#pragma once

#include "bridge.h"

#include "ridgeline/lab/benchmark.h"

namespace ridgeline::python {

/// From a DeclaredCase.
void read_case(nanobind::handle declared, lab::Case& into);

/// From a DeclaredBenchmark.
lab::Benchmark read_benchmark(nanobind::handle declared);

}  // namespace ridgeline::python
