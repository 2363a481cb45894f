add_library(ridgeline_suites STATIC
  binary.cpp
  dropout.cpp
  fused.cpp
  layouts.cpp
  plain_add.cpp
  plain_fused.cpp
  repeat.cpp
)
target_include_directories(ridgeline_suites
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ridgeline_suites
  PUBLIC ridgeline::lab
  PRIVATE ridgeline::ridgeline fmt::fmt)
# At -O2, GCC vectorises no loop of unknown length.
set_source_files_properties(plain_fused.cpp PROPERTIES COMPILE_OPTIONS -O3)
