ridgeline_test(lab_results LIBRARIES ridgeline::lab SOURCES
  statistics_test.cpp
)
