find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ridgeline_library(ridgeline_lab lab
  fuzzer/fuzzer.cpp
  fuzzer/layout.cpp
  fuzzer/parameters.cpp
  fuzzer/values.cpp
  results/row.cpp
  statistics.cpp
)
target_link_libraries(ridgeline_lab
  PUBLIC ridgeline::core
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
