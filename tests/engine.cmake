# The tests of the folders that make up libridgeline.

ridgeline_test(engine
  SOURCES
    support/engine.cpp
    runtime/property_test.cpp
    runtime/random_graph_test.cpp
  LIBRARIES ridgeline::ridgeline test_support)
