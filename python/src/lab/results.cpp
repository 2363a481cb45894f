// Rows, and the files and tables made of them.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <sstream>

#include "bindings.h"
#include "lab/commands/outputs.h"
#include "lab/running/measure.h"
#include "lab/running/terminal.h"
#include "ridgeline/lab/roofline.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Format;
using lab::Row;

namespace {

/// A path is bytes, since it need not be text.
using Outputs = std::map<Format, nb::bytes>;

lab::OutputPaths paths_of(const Outputs& outputs) {
  lab::OutputPaths paths;
  for (const auto& [format, path] : outputs) paths[format] = path.c_str();
  return paths;
}

void write_results(std::vector<Row> rows, lab::Properties notes, const Outputs& outputs,
                   bool interrupted) {
  lab::Results results = lab::start_results();
  results.notes = std::move(notes);
  results.interrupted = interrupted;
  int roof_threads = 0;
  for (const Row& row : rows) {
    if (row.roof_bytes_per_second > 0) roof_threads = std::max(roof_threads, row.threads);
  }
  results.rows = std::move(rows);
  // The report draws the rows against the machine's curve.
  const bool is_drawn = outputs.contains(Format::json) || outputs.contains(Format::html);
  if (is_drawn && roof_threads > 0 && !interrupted) {
    results.roofline = lab::measure_roofline(roof_threads, 0, /*factor=*/4);
  }
  lab::write_all(results, paths_of(outputs));
}

/// What `bench` prints. The rows of a suite, and of a case, must be together.
std::string table_of(const std::vector<Row>& rows, int columns) {
  std::map<std::string, lab::Benchmark> suites;
  std::vector<lab::SelectedCase> cases;
  std::vector<std::vector<Row>> rows_of_cases;
  for (const Row& row : rows) {
    lab::Benchmark& suite = suites[row.suite];
    suite = {.operators = {row.suite}, .declare = [](lab::Case& /*declared*/) {}};
    if (cases.empty() || cases.back().benchmark != &suite || cases.back().name != row.name) {
      cases.push_back({.benchmark = &suite, .name = row.name});
      rows_of_cases.emplace_back();
    }
    rows_of_cases.back().push_back(row);
  }
  std::ostringstream text;
  lab::TerminalTable table(text, cases, /*show_settings=*/false, columns);
  for (std::size_t i = 0; i < cases.size(); ++i) table.add(cases[i], rows_of_cases[i]);
  table.finish();
  return text.str();
}

void bind_row(nb::module_& module) {
  nb::class_<Row>(module, "Row", "One implementation of one case. Counts are for one call.")
      .def(nb::init<>())
      .def(nb::init<const Row&>(), "other"_a)
      .def_rw("suite", &Row::suite)
      .def_rw("op", &Row::op)
      .def_rw("name", &Row::name)
      .def_rw("attributes", &Row::attributes)
      .def_rw("position", &Row::position)
      .def_rw("implementation", &Row::implementation)
      .def_rw("threads", &Row::threads)
      .def_rw("iterations", &Row::iterations)
      .def_rw("times", &Row::times)
      .def_rw("bytes_read", &Row::bytes_read)
      .def_rw("bytes_written", &Row::bytes_written)
      .def_rw("working_set_bytes", &Row::working_set_bytes)
      .def_rw("roof_bytes_per_second", &Row::roof_bytes_per_second)
      .def_ro("elements", &Row::elements)
      .def_ro("message", &Row::message)
      .def_prop_ro("cache", [](const Row& row) { return name(row.cache); })
      .def_prop_ro("status", [](const Row& row) { return name(row.status); })
      .def_prop_ro("median_seconds", &Row::median_seconds)
      .def_prop_ro("bytes_per_second", &Row::bytes_per_second)
      .def_prop_ro("fraction_of_roof", &Row::fraction_of_roof);
  module.def("add_warnings", lab::add_warnings, "row"_a);
}

}  // namespace

void bind_results(nb::module_& module) {
  bind_row(module);
  nb::enum_<Format>(module, "Format")
      .value("json", Format::json)
      .value("csv", Format::csv)
      .value("markdown", Format::markdown)
      .value("html", Format::html);
  module.def(
      "check_writable", [](const Outputs& outputs) { lab::check_writable(paths_of(outputs)); },
      "outputs"_a);
  module.def("write_results", write_results, "rows"_a, "notes"_a, "outputs"_a, "interrupted"_a);
  module.def("table_of", table_of, "rows"_a, "columns"_a);
  module.def(
      "rows_to_json",
      [](const std::vector<Row>& rows) { return lab::render({.rows = rows}, Format::json); },
      "rows"_a);
  module.def(
      "rows_from_json", [](std::string_view json) { return lab::parse_results(json).rows; },
      "json"_a);
}

}  // namespace ridgeline::python
