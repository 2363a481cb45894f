ridgeline_library(ridgeline_core core
  fail.cpp
)
target_link_libraries(ridgeline_core PRIVATE Threads::Threads)
