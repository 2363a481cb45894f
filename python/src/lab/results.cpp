// Rows, and the files and tables made of them.
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <sstream>

#include "bindings.h"
#include "lab/commands/outputs.h"
#include "lab/running/rows.h"
#include "lab/running/terminal.h"
#include "ridgeline/lab/roofline.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Format;
using lab::Row;

namespace {

/// A path is bytes, since it need not be text.
using Paths = std::map<Format, nb::bytes>;

std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

lab::OutputPaths paths_of(const Paths& given) {
  lab::OutputPaths paths;
  for (const auto& [format, path] : given) paths[format] = path_of(path);
  return paths;
}

/// Results that wait for the exit status of the process, which Python's `atexit` does not know.
struct PendingResults {
  lab::Outputs outputs;
  lab::Results results;
  std::string interruption_notice;
  pid_t process = getpid();

  /// For `on_exit`. Python has ended by then.
  static void write(int status, void* address) {
    const std::unique_ptr<PendingResults> pending(static_cast<PendingResults*>(address));
    if (pending->process != getpid()) return;
    pending->results.interrupted |= status != 0;
    try {
      pending->outputs.finish(pending->results);
      if (pending->results.interrupted)
        std::fprintf(stderr, "%s\n", pending->interruption_notice.c_str());
    } catch (const std::exception& error) {
      std::fprintf(stderr, "error: %s\n", error.what());
    }
  }
};

/// The files of a run whose rows are measured in Python.
class RowOutputs {
 public:
  RowOutputs(const Paths& paths, const nb::bytes& script)
      : outputs_(paths_of(paths)),
        is_drawn_(paths.contains(Format::json) || paths.contains(Format::html)),
        started_(lab::start_results(path_of(script))) {}

  void save(const std::function<std::vector<Row>()>& rows, const lab::Properties& notes) {
    outputs_.save([&] { return results_of(rows(), notes); });
  }

  void finish(std::vector<Row> rows, lab::Properties notes, bool interrupted) {
    outputs_.finish(final_results(std::move(rows), std::move(notes), interrupted));
  }

  void finish_at_exit(std::vector<Row> rows, lab::Properties notes, std::string notice) {
    lab::Results results = final_results(std::move(rows), std::move(notes), false);
    on_exit(PendingResults::write,
            new PendingResults{outputs_, std::move(results), std::move(notice)});
  }

  void discard() const { outputs_.discard(); }
  std::string partial_names() const { return outputs_.partial_names(); }

  std::vector<nb::bytes> partial_paths() const {
    std::vector<nb::bytes> paths;
    for (const auto& path : outputs_.partial_paths()) paths.emplace_back(path.c_str());
    return paths;
  }

  void continue_in(const std::vector<nb::bytes>& partials) {
    std::vector<std::filesystem::path> paths(partials.size());
    std::ranges::transform(partials, paths.begin(), path_of);
    outputs_.continue_in(paths);
  }

 private:
  lab::Results final_results(std::vector<Row> rows, lab::Properties notes, bool interrupted) const {
    lab::Results results = results_of(std::move(rows), std::move(notes));
    results.interrupted = interrupted;
    int roof_threads = 0;
    for (const Row& row : results.rows) {
      if (row.roof_bytes_per_second > 0) roof_threads = std::max(roof_threads, row.threads);
    }
    // The report draws the rows against the machine's curve.
    if (is_drawn_ && roof_threads > 0 && !interrupted) {
      results.roofline = lab::measure_roofline(roof_threads, 0, /*factor=*/4);
    }
    return results;
  }

  lab::Results results_of(std::vector<Row> rows, lab::Properties notes) const {
    lab::Results results = started_;
    results.rows = std::move(rows);
    std::ranges::move(notes, std::back_inserter(results.notes));
    return results;
  }

  lab::Outputs outputs_;
  bool is_drawn_;
  lab::Results started_;
};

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
      .def_ro("tag", &Row::tag)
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
  nb::class_<RowOutputs>(module, "Outputs")
      .def(nb::init<const Paths&, const nb::bytes&>(), "paths"_a, "script"_a)
      .def("save", &RowOutputs::save, "rows"_a, "notes"_a)
      .def("finish", &RowOutputs::finish, "rows"_a, "notes"_a, "interrupted"_a)
      .def("finish_at_exit", &RowOutputs::finish_at_exit, "rows"_a, "notes"_a, "notice"_a)
      .def("partial_paths", &RowOutputs::partial_paths)
      .def("continue_in", &RowOutputs::continue_in, "partials"_a)
      .def("discard", &RowOutputs::discard)
      .def("partial_names", &RowOutputs::partial_names);
  module.def(
      "is_stream", [](const nb::bytes& path) { return lab::is_stream(path_of(path)); }, "path"_a);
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
