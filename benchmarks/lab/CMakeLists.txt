# Measurements of the lab itself. Build them by name.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
add_compile_options(-O3 -funroll-loops)

add_executable(lab_slowdown EXCLUDE_FROM_ALL slowdown.cpp)
target_link_libraries(lab_slowdown PRIVATE ridgeline::lab_main)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(lab_agreement EXCLUDE_FROM_ALL agreement.cpp
    ${PROJECT_SOURCE_DIR}/src/suites/plain_fused.cpp)
  target_include_directories(lab_agreement PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lab_agreement PRIVATE ridgeline::lab benchmark::benchmark fmt::fmt)
endif()
