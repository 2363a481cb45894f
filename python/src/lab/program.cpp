// Running cases: one alone, or a program's under the lab's command line.
#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "bindings.h"
#include "calls.h"
#include "declared.h"
#include "lab/commands/bench.h"
#include "lab/commands/command_line.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Row;

namespace {

/// Passes on what has been written to a Python file, at each flush.
class FileBuffer final : public std::stringbuf {
 public:
  explicit FileBuffer(nb::object file) : file_(std::move(file)) {}

  int sync() override {
    const std::string text = str();
    str("");
    file_.attr("write")(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace"));
    file_.attr("flush")();
    return 0;
  }

 private:
  nb::object file_;
};

/// The flags of `bench` that a front end needs in order to declare its cases.
struct Request {
  std::string tag;
  std::string test_name;
  bool forward_only = false;
  bool list_operators = false;
  bool list_cases = false;
  int runs = 1;
};

using Records = std::vector<nb::object>;
using Select = std::function<std::pair<Records, std::string>(Request)>;
using Finished = std::function<void(std::vector<Row>)>;

int run(std::vector<std::string> words, const Select& select, const Records& benchmarks,
        const Finished& finished, const lab::Properties& notes, nb::object synchronize,
        nb::object out, nb::object err) {
  PythonClock clock(std::move(synchronize), /*in_command=*/true);
  lab::Program program{.benchmarks = {}, .clock = &clock};
  for (const nb::object& one : benchmarks) program.benchmarks.push_back(read_benchmark(one));

  lab::Extension extension;
  if (words.at(0).ends_with(".py")) extension.interpreter = "python ";
  extension.before_bench = [&](lab::BenchRequest& request, std::vector<lab::Benchmark>& all) {
    request.notes = notes;
    if (finished) {
      request.case_finished = [&](const lab::SelectedCase& /*one*/, std::span<const Row> rows) {
        for_case([&] { finished({rows.begin(), rows.end()}); });
      };
    }
    if (!select) return;
    lab::Filter& filter = request.filter;
    const auto [selected, test_name] = for_case([&] {
      return select({filter.tag, filter.test_name, filter.forward_only, request.list_operators,
                     request.list_cases, request.sweep.runs});
    });
    if (test_name != std::exchange(filter.test_name, test_name)) filter.tag = "all";
    for (const nb::object& one : selected) all.push_back(read_benchmark(one));
  };

  FileBuffer out_buffer(std::move(out));
  FileBuffer err_buffer(std::move(err));
  std::ostream out_stream(&out_buffer);
  std::ostream err_stream(&err_buffer);
  lab::CommandContext context{out_stream, err_stream};
  const int status = from_python(
      [&] { return lab::run_command_line(std::move(words), program, extension, context); });
  out_stream.flush();
  err_stream.flush();
  return status;
}

std::vector<Row> measure(nb::handle declared, double min_run_time, bool cold, bool roof,
                         nb::object synchronize) {
  PythonClock clock(std::move(synchronize), /*in_command=*/false);
  lab::Case one("", {.tag = ""});
  read_case(declared, one);
  return from_python([&] {
    return lab::measure(one, {.timing = {.min_run_time = min_run_time},
                              .cache = cold ? lab::CacheState::cold : lab::CacheState::warm,
                              .roof = roof,
                              .clock = &clock});
  });
}

}  // namespace

void bind_program(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def_ro("tag", &Request::tag)
      .def_ro("test_name", &Request::test_name)
      .def_ro("forward_only", &Request::forward_only)
      .def_ro("list_operators", &Request::list_operators)
      .def_ro("list_cases", &Request::list_cases)
      .def_ro("runs", &Request::runs);
  module.def("run", run, "words"_a, "select"_a.none(), "benchmarks"_a, "finished"_a.none(),
             "notes"_a, "synchronize"_a.none(), "out"_a, "err"_a,
             "Runs the command line, and returns its exit status. `select` returns further "
             "benchmarks, and the --test-name that is still to be applied to them.");
  module.def("measure", measure, "declared"_a, "min_run_time"_a, "cold"_a, "roof"_a,
             "synchronize"_a.none());
  module.def("is_worker_process", lab::is_worker_process);
}

}  // namespace ridgeline::python
