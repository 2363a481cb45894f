ridgeline_test(suites SOURCES suites_test.cpp
  LIBRARIES layer_suites ridgeline::lab ridgeline::ridgeline)
