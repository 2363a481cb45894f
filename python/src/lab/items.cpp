// What the pytest plug-in needs in order to make a test of each case.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "calls.h"
#include "declared.h"
#include "lab/compare/formats.h"
#include "lab/running/axes.h"
#include "lab/running/sweep.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Row;

namespace {

using Names = std::vector<std::string>;

/// One benchmark's cases, which run one at a time in this process.
class Cases {
 public:
  Cases(nb::handle declared, const Names& axes)
      : benchmark_(read_benchmark(declared)), found_axes_(lab::set_axes(benchmark_, axes)) {
    // The plug-in takes a row with no tag for one of TileOPs, and writes that one's default files.
    for (lab::Config& config : benchmark_.configs) {
      if (config.tag.empty()) config.tag = "untagged";
    }
    if (!benchmark_.configs.empty()) cases_ = lab::select_cases({&benchmark_, 1}, {.tag = "all"});
  }
  Cases(const Cases&) = delete;
  Cases& operator=(const Cases&) = delete;

  const Names& found_axes() const { return found_axes_; }

  /// A config may be listed under several tags.
  std::vector<std::pair<std::string, Names>> names_and_tags() const {
    std::vector<std::pair<std::string, Names>> all;
    for (const lab::SelectedCase& one : cases_) {
      Names& tags = all.emplace_back(one.name, Names()).second;
      for (const lab::Config& config : benchmark_.configs) {
        if (config.attributes == one.config->attributes) tags.push_back(config.tag);
      }
    }
    return all;
  }

  std::vector<Row> run(std::size_t index, double min_run_time, bool cold, bool roof, int threads,
                       const Names& implementations, nb::object synchronize) const {
    PythonClock clock(std::move(synchronize), /*in_command=*/false);
    const lab::MeasureOptions options{.timing = {.min_run_time = min_run_time},
                                      .cache = cold ? lab::CacheState::cold : lab::CacheState::warm,
                                      .threads = threads,
                                      .roof = roof,
                                      .clock = &clock};
    return from_python([&] {
      const auto contest = lab::open_case(cases_.at(index), options, implementations, {});
      contest->run();
      std::vector<Row> rows = contest->rows();
      for (Row& row : rows) row = lab::placed(std::move(row), cases_[index]);
      return rows;
    });
  }

 private:
  lab::Benchmark benchmark_;
  Names found_axes_;
  std::vector<lab::SelectedCase> cases_;
};

/// An earlier run, against which one case at a time is judged.
class Baseline {
 public:
  explicit Baseline(const nb::bytes& path)
      : results_(lab::read_results(std::string(path.c_str(), path.size()))) {}

  /// Of another machine or other libraries.
  Names warnings(const lab::Properties& versions) const {
    lab::Results now = lab::start_results();
    now.notes = versions;
    return lab::match_runs(results_, now, 0).warnings;
  }

  /// The table of the rows that are slower, or may be. It is empty if none is, and absent if the
  /// baseline has none of them.
  std::optional<std::string> regressions(const std::vector<Row>& rows, double threshold) const {
    lab::Results before;
    std::ranges::copy_if(results_.rows, std::back_inserter(before.rows), [&](const Row& old) {
      return old.timed() && old.name == rows.at(0).name &&
             std::ranges::count(rows, old.full_name(), &Row::full_name) > 0;
    });
    if (before.rows.empty()) return {};
    const lab::Results after{.rows = rows};
    const lab::Comparison comparison = lab::compare_runs(before, after, {.threshold = threshold});
    const auto is_slower = [&](const lab::CaseChange& change) {
      return change.verdict == lab::Verdict::slower ||
             (change.verdict == lab::Verdict::undecided && change.ratio > 1 + threshold);
    };
    return std::ranges::any_of(comparison.cases, is_slower)
               ? lab::comparison_text(comparison, false)
               : "";
  }

 private:
  lab::Results results_;
};

}  // namespace

void bind_items(nb::module_& module) {
  nb::class_<Cases>(module, "Cases")
      .def(nb::init<nb::handle, const Names&>(), "declared"_a, "axes"_a)
      .def("found_axes", &Cases::found_axes)
      .def("names_and_tags", &Cases::names_and_tags)
      .def("run", &Cases::run, "index"_a, "min_run_time"_a, "cold"_a, "roof"_a, "threads"_a,
           "implementations"_a, "synchronize"_a.none());
  nb::class_<Baseline>(module, "Baseline")
      .def(nb::init<const nb::bytes&>(), "path"_a)
      .def("warnings", &Baseline::warnings, "versions"_a)
      .def("regressions", &Baseline::regressions, "rows"_a, "threshold"_a);
}

}  // namespace ridgeline::python
