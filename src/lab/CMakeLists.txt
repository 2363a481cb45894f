find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ridgeline_library(ridgeline_lab lab
  compare/shift.cpp
  fuzzer/fuzzer.cpp
  fuzzer/layout.cpp
  fuzzer/parameters.cpp
  fuzzer/values.cpp
  results/csv.cpp
  results/files.cpp
  results/google_benchmark.cpp
  results/json.cpp
  results/machine.cpp
  results/markdown.cpp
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
