ridgeline_test(limits
  SOURCES graph_limits_test.cpp results_limits_test.cpp
  LIBRARIES engine_support ridgeline::lab)

ridgeline_test(heavy SLOW
  SOURCES endurance_test.cpp large_tensor_test.cpp
  LIBRARIES engine_support)
