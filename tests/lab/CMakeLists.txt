ridgeline_test(lab_results LIBRARIES ridgeline::lab SOURCES
  fuzzer_test.cpp
  statistics_test.cpp
)

add_subdirectory(harness)
