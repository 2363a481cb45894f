find_package(CLI11 REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)

ridgeline_library(ridgeline_lab lab
  cases/benchmark.cpp
  cases/case.cpp
  cases/check.cpp
  cases/config.cpp
  cases/copies.cpp
  cases/elements.cpp
  cases/poison.cpp
  cases/verifier.cpp
  commands/bench.cpp
  commands/command_line.cpp
  commands/fuzz.cpp
  commands/outputs.cpp
  commands/result_commands.cpp
  compare/comparison.cpp
  compare/comparison_text.cpp
  compare/shift.cpp
  fuzzer/fuzzer.cpp
  fuzzer/layout.cpp
  fuzzer/parameters.cpp
  fuzzer/values.cpp
  hunting/draw.cpp
  hunting/examiner.cpp
  hunting/shrink.cpp
  hunting/trial.cpp
  integers.cpp
  nearest.cpp
  report/charts.cpp
  report/page.cpp
  report/plot.cpp
  results/csv.cpp
  results/destination.cpp
  results/files.cpp
  results/google_benchmark.cpp
  results/json.cpp
  results/json_text.cpp
  results/machine.cpp
  results/markdown.cpp
  results/merge.cpp
  results/outline.cpp
  results/row.cpp
  results/text.cpp
  roof/gpu_roof.cpp
  roof/probe.cpp
  roof/roof.cpp
  roof/roofline.cpp
  running/interrupt.cpp
  running/measure.cpp
  running/progress.cpp
  running/selection.cpp
  running/sweep.cpp
  running/terminal.cpp
  running/worker.cpp
  shell.cpp
  statistics.cpp
  timing/clock.cpp
  timing/compare_table.cpp
  timing/gpu_clock.cpp
  timing/interleave.cpp
  timing/measurement.cpp
  timing/threads.cpp
  timing/timer.cpp
)
target_link_libraries(ridgeline_lab
  PUBLIC ridgeline::core
  PRIVATE CLI11::CLI11 hwy::hwy nlohmann_json::nlohmann_json)
set_source_files_properties(results/machine.cpp PROPERTIES
  COMPILE_DEFINITIONS RIDGELINE_VERSION="${PROJECT_VERSION}")

# The report's style sheet and script are compiled in.
file(READ report/page.css PAGE_STYLE)
file(READ report/page.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/assets.h.in report_assets.h @ONLY)
target_include_directories(ridgeline_lab PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_library(ridgeline_lab_main STATIC main.cpp)
add_library(ridgeline::lab_main ALIAS ridgeline_lab_main)
set_target_properties(ridgeline_lab_main PROPERTIES EXPORT_NAME lab_main)
target_link_libraries(ridgeline_lab_main PUBLIC ridgeline::lab)
