// Timer's rules, the statistics of a Measurement, and tables of them.
#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "ridgeline/lab/timer.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Measurement;
using lab::TaskSpec;
using lab::Timer;

namespace {

Timer timer_of(const Timer::Block& block, int threads) {
  return Timer::of_blocks(block, {.num_threads = threads});
}

void bind_measurement(nb::module_& module) {
  using Text = std::string;
  nb::class_<TaskSpec>(module, "TaskSpec")
      .def(nb::init<Text, Text, Text, Text, Text, Text, int>(), "stmt"_a = "", "setup"_a = "",
           "label"_a = "", "sub_label"_a = "", "description"_a = "", "env"_a = "",
           "num_threads"_a = 1);

  nb::class_<Measurement>(module, "Measurement")
      .def(nb::init<std::int64_t, std::vector<double>>(), "number_per_run"_a, "raw_times"_a)
      .def_ro("number_per_run", &Measurement::number_per_run)
      .def_ro("raw_times", &Measurement::raw_times)
      .def_rw("task_spec", &Measurement::task_spec)
      .def("median", &Measurement::median)
      .def("mean", &Measurement::mean)
      .def("iqr", &Measurement::iqr)
      .def("significant_figures", &Measurement::significant_figures)
      .def("has_warnings", &Measurement::has_warnings)
      .def("__str__", [](const Measurement& self) { return to_string(self); });

  using Color = lab::CompareOptions::Color;
  nb::enum_<Color>(module, "Color")
      .value("none", Color::none)
      .value("by_column", Color::by_column)
      .value("by_row", Color::by_row);
  module.def(
      "compare_table",
      [](const std::vector<Measurement>& measurements, bool trim, Color color) {
        return lab::compare_table(measurements, {trim, color});
      },
      "measurements"_a, "trim_significant_figures"_a, "color"_a);
}

}  // namespace

void bind_timing(nb::module_& module) {
  bind_measurement(module);
  module.def(
      "timeit",
      [](const Timer::Block& block, int threads, std::int64_t number) {
        return timer_of(block, threads).timeit(number);
      },
      "block"_a, "threads"_a, "number"_a);
  module.def(
      "blocked_autorange",
      [](const Timer::Block& block, int threads, double min_run_time,
         const lab::BlockCallback& callback) {
        return timer_of(block, threads).blocked_autorange(min_run_time, callback);
      },
      "block"_a, "threads"_a, "min_run_time"_a, "callback"_a.none());
  module.def(
      "adaptive_autorange",
      [](const Timer::Block& block, int threads, double threshold, double min_run_time,
         double max_run_time, const lab::BlockCallback& callback) {
        return timer_of(block, threads)
            .adaptive_autorange({threshold, min_run_time, max_run_time}, callback);
      },
      "block"_a, "threads"_a, "threshold"_a, "min_run_time"_a, "max_run_time"_a,
      "callback"_a.none());
}

}  // namespace ridgeline::python
