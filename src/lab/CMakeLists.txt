find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ridgeline_library(ridgeline_lab lab
  commands/result_commands.cpp
  compare/comparison.cpp
  compare/comparison_text.cpp
  compare/shift.cpp
  fuzzer/fuzzer.cpp
  fuzzer/layout.cpp
  fuzzer/parameters.cpp
  fuzzer/values.cpp
  report/charts.cpp
  report/page.cpp
  report/plot.cpp
  results/csv.cpp
  results/files.cpp
  results/google_benchmark.cpp
  results/json.cpp
  results/machine.cpp
  results/markdown.cpp
  results/merge.cpp
  results/outline.cpp
  results/row.cpp
  results/text.cpp
  statistics.cpp
)
target_link_libraries(ridgeline_lab
  PUBLIC ridgeline::core
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(results/machine.cpp PROPERTIES
  COMPILE_DEFINITIONS RIDGELINE_VERSION="${PROJECT_VERSION}")

# The report's style sheet and script are compiled in.
file(READ report/page.css PAGE_STYLE)
file(READ report/page.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/assets.h.in report_assets.h @ONLY)
target_include_directories(ridgeline_lab PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
