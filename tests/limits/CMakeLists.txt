ridgeline_test(limits
  SOURCES graph_limits_test.cpp results_limits_test.cpp
  LIBRARIES engine_support ridgeline::lab)

# It replaces operator new, and so is a program of its own.
ridgeline_test(limits_of_memory SOURCES out_of_memory_test.cpp LIBRARIES ridgeline::ridgeline)

ridgeline_test(heavy SLOW
  SOURCES endurance_test.cpp large_tensor_test.cpp
  LIBRARIES engine_support)
